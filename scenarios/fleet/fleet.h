/* The options that say what stands around the replicas: router, admission control, clients,
 * autoscaler, scripted events and tiers. */
#ifndef SCENARIOS_FLEET_FLEET_H
#define SCENARIOS_FLEET_FLEET_H

#include "scenarios/hardware/hardware.h"
#include "scenarios/traffic/traffic.h"

/* Fills `fleet` and `tiers`, once the pool is sized. */
bool fleet_configure(Arena *arena, Scenario *scenario, const Hardware *hardware,
                     KvsimConfig *config, Notes *notes, KvsimError *error);

/* Says so if the requests lack what the router or the tiers work on. */
void fleet_note_traffic(Arena *arena, const KvsimConfig *config, const TrafficFacts *traffic,
                        Notes *notes);

#endif
