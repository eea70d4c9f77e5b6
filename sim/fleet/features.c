#include "sim/fleet/fleet.h"

#define ENTRY(name) extern const FleetFeature name;
#include "registry/FleetFeature.inc"
#undef ENTRY

#define ENTRY(name) &(name),
static const FleetFeature *const FEATURES[] = {
#include "registry/FleetFeature.inc"
};
#undef ENTRY

static bool is_on(const FleetFeature *feature, const Fleet *fleet)
{
    return feature->is_on == NULL || feature->is_on(fleet);
}

void features_start(Fleet *fleet)
{
    for (size_t i = 0; i < COUNT_OF(FEATURES); i++) {
        if (FEATURES[i]->start != NULL && is_on(FEATURES[i], fleet)) {
            FEATURES[i]->start(fleet);
        }
    }
}

bool features_allow_partitions(const Fleet *fleet)
{
    for (size_t i = 0; i < COUNT_OF(FEATURES); i++) {
        const FleetFeature *feature = FEATURES[i];
        if (is_on(feature, fleet) &&
            (feature->allows_partitions == NULL || !feature->allows_partitions(fleet))) {
            return false;
        }
    }
    return true;
}

/* ---- Features whose code is in the layers below the fleet ---- */

static bool tiers_are_private(const Fleet *fleet)
{
    for (int32_t level = 0; level < fleet->world.groups->level_count; level++) {
        if (fleet->world.groups->levels[level].config->fleet_wide) {
            return false;
        }
    }
    return true;
}

const FleetFeature feature_tiers = {.allows_partitions = tiers_are_private};

static bool is_in_lockstep(const Fleet *fleet)
{
    return fleet->world.groups->in_lockstep;
}

const FleetFeature feature_lockstep = {.is_on = is_in_lockstep};

static bool reads_future(const Fleet *fleet)
{
    return fleet->world.future != NULL;
}

const FleetFeature feature_future = {.is_on = reads_future};

static bool observes_moments(const Fleet *fleet)
{
    return fleet->world.observer.moment != NULL;
}

const FleetFeature feature_moments = {.is_on = observes_moments};
