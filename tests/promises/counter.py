"""The `counter` rule by brute force, for the model. Times are minutes."""

from itertools import combinations, pairwise


def amounts(rule, readings):
    """From (time, total) pairs at distinct times, the amount at each time that has one."""
    glitches, leads_back_to = set(), {time: {time} for time, _ in readings}
    for before, after in combinations(range(len(readings)), 2):
        if is_excursion(rule, readings[before : after + 1]):
            start, *run = (time for time, _ in readings[before:after])
            for time in run:
                leads_back_to[time] |= leads_back_to[start]
            if start not in glitches or start - min(leads_back_to[start]) > rule["max_gap"]:
                glitches.update(run)
    found, jumps = {}, []
    for (then, old), (now, new) in pairwise(r for r in readings if r[0] not in glitches):
        most = rule["max_per_hour"] * max(now - then, 5) / 60
        if now - then > rule["max_gap"]:
            continue
        if round(new - old, 9) > most:
            jumps.append(now)
        elif new >= old:
            found[now] = round(new - old, 9)
        elif new <= old / 2:
            has_jumped = any(now - jump <= rule["max_gap"] for jump in jumps)
            if new == 0 or (0 < new <= most and not has_jumped):
                found[now] = new
    return found


def is_excursion(rule, readings):
    (start, low), *run, (end, high) = readings
    if not run or run[-1][0] - run[0][0] > rule["glitch"] or end - start > rule["max_gap"]:
        return False
    rise = high - low
    if rise < 0 or not all(low - total > rise or total - high > rise for _, total in run):
        return False
    out, back = run[0][1] - low, run[-1][1] - low
    return out * back < 0 or abs(out - back) <= min(abs(out), abs(back))
