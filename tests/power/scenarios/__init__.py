"""Every scenario, by name."""

from power.scenarios import changes, collecting, copies, publishers, upkeep

SCENARIOS = {
    scenario.name: scenario
    for module in (publishers, collecting, copies, upkeep, changes)  # The slowest start first.
    for scenario in module.SCENARIOS
}
