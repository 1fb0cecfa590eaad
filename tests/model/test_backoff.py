from upriver.model.backoff import Backoff


def test_pauses_double_up_to_the_limit_and_start_again_after_a_success():
    backoff = Backoff(0.25, 3)
    assert [backoff.next_pause() for _ in range(6)] == [0.25, 0.5, 1, 2, 3, 3]
    backoff.reset()
    assert [backoff.next_pause() for _ in range(2)] == [0.25, 0.5]
