"""Every scenario, by name."""

from power.scenarios import changes, collecting, copies, hazards, publishers, upkeep

# The slowest start first.
SCENARIOS = {
    scenario.name: scenario
    for module in (publishers, collecting, copies, upkeep, hazards, changes)
    for scenario in module.SCENARIOS
}
