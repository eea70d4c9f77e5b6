#include "traces/generator/arrivals.h"

enum {
    MAX_RAMP_POINTS = 100000,
    MAX_BURSTS = 256
};

#define DAY_S 86400
#define SHORTEST_SPELL_S 1e-3
#define HIGHEST_FACTOR 1e6
#define SHAPE_KEYS "process rate ramp cycle bursts"

static bool read_ramp(Key key, Arrivals *arrivals)
{
    if (!key_array(key, MAX_RAMP_POINTS, &arrivals->ramp_count)) {
        return false;
    }
    RampPoint *points = ARENA_ARRAY(key.arena, RampPoint, arrivals->ramp_count);
    arrivals->ramp = points;
    size_t index = 0;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, key.json) {
        const Key point = key_item(key, item, index);
        if (!key_object(point, "at_s factor") || !key_needs(point, "at_s") ||
            !key_needs(point, "factor") ||
            !key_number(point, "at_s", 0, LONGEST_WORKLOAD_S, &points[index].at_s) ||
            !key_number(point, "factor", 0, HIGHEST_FACTOR, &points[index].factor)) {
            return false;
        }
        if (index > 0 && points[index].at_s < points[index - 1].at_s) {
            return KEY_FAIL(point, "is earlier than the point before it");
        }
        index++;
    }
    return true;
}

static bool read_cycle(Key key, Arrivals *arrivals)
{
    arrivals->cycle_period_s = DAY_S;
    if (!key_object(key, "period_s amplitude peak_s") || !key_needs(key, "amplitude") ||
        !key_number(key, "period_s", SHORTEST_SPELL_S, LONGEST_WORKLOAD_S,
                    &arrivals->cycle_period_s)) {
        return false;
    }
    arrivals->cycle_peak_s = arrivals->cycle_period_s / 2;
    return key_number(key, "amplitude", 0, 1, &arrivals->cycle_amplitude) &&
           key_number(key, "peak_s", 0, arrivals->cycle_period_s, &arrivals->cycle_peak_s);
}

static bool read_burst(Key key, Burst *burst)
{
    burst->factor = 1;
    if (!key_object(key, "at_s duration_s every_s factor requests") || !key_needs(key, "at_s")) {
        return false;
    }
    const bool counted = key_member(key, "requests").json != NULL;
    if (counted == (key_member(key, "factor").json != NULL)) {
        return KEY_FAIL(key, "a burst takes either a factor on the rate or a number of requests");
    }
    return (counted || key_needs(key, "duration_s")) &&
           key_number(key, "at_s", 0, LONGEST_WORKLOAD_S, &burst->at_s) &&
           key_number(key, "duration_s", counted ? 0 : SHORTEST_SPELL_S, LONGEST_WORKLOAD_S,
                      &burst->duration_s) &&
           key_number(key, "every_s",
                      burst->duration_s > SHORTEST_SPELL_S ? burst->duration_s : SHORTEST_SPELL_S,
                      LONGEST_WORKLOAD_S, &burst->every_s) &&
           key_number(key, "factor", 0, HIGHEST_FACTOR, &burst->factor) &&
           key_integer(key, "requests", 1, MAX_REQUESTS, &burst->requests);
}

static bool read_bursts(Key key, Arrivals *arrivals)
{
    if (!key_array(key, MAX_BURSTS, &arrivals->burst_count)) {
        return false;
    }
    Burst *bursts = ARENA_ARRAY(key.arena, Burst, arrivals->burst_count);
    arrivals->bursts = bursts;
    size_t index = 0;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, key.json) {
        if (!read_burst(key_item(key, item, index), &bursts[index])) {
            return false;
        }
        index++;
    }
    return true;
}

static bool read_shape(Key key, Arrivals *arrivals)
{
    const Key ramp = key_member(key, "ramp");
    const Key cycle = key_member(key, "cycle");
    const Key bursts = key_member(key, "bursts");
    return key_needs(key, "rate") &&
           key_number(key, "rate", 0, HIGHEST_RATE_PER_S, &arrivals->rate_per_s) &&
           (ramp.json == NULL || read_ramp(ramp, arrivals)) &&
           (cycle.json == NULL || read_cycle(cycle, arrivals)) &&
           (bursts.json == NULL || read_bursts(bursts, arrivals));
}

/* Tells a key of another process from a misspelt one. */
static bool has_keys_of_its_process(Key key, ArrivalProcess process)
{
    static const char *const keys[] = {
        [ARRIVALS_POISSON] = SHAPE_KEYS,
        [ARRIVALS_EVEN] = SHAPE_KEYS,
        [ARRIVALS_GAMMA] = SHAPE_KEYS " cv",
        [ARRIVALS_ON_OFF] = SHAPE_KEYS " on_s off_s",
        [ARRIVALS_CLOSED_LOOP] = "process clients think_s",
    };
    return key_object(key, keys[process]) ||
           KEY_FAIL(key, "the process %s takes only these keys: %s",
                    json_string_at(key.json, "process",
                                   process == ARRIVALS_POISSON ? "poisson" : "closed-loop"),
                    keys[process]);
}

bool arrivals_read(Key key, Arrivals *arrivals)
{
    int process = key_member(key, "clients").json != NULL ? ARRIVALS_CLOSED_LOOP : ARRIVALS_POISSON;
    if (!key_object(key, SHAPE_KEYS " cv on_s off_s clients think_s") ||
        !key_choice(key, "process", "poisson even gamma on-off closed-loop", &process) ||
        !has_keys_of_its_process(key, (ArrivalProcess)process)) {
        return false;
    }
    *arrivals = (Arrivals){.process = (ArrivalProcess)process, .cv = 2, .on_s = 30, .off_s = 30};
    if (process == ARRIVALS_CLOSED_LOOP) {
        return key_needs(key, "clients") &&
               key_integer(key, "clients", 1, MAX_CLIENTS, &arrivals->clients) &&
               distribution_read(key, "think_s", 0, LONGEST_PAUSE_S, &arrivals->think_s);
    }
    return key_number(key, "cv", MIN_GAP_CV, MAX_GAP_CV, &arrivals->cv) &&
           key_number(key, "on_s", SHORTEST_SPELL_S, LONGEST_PAUSE_S, &arrivals->on_s) &&
           key_number(key, "off_s", SHORTEST_SPELL_S, LONGEST_PAUSE_S, &arrivals->off_s) &&
           read_shape(key, arrivals);
}

bool arrivals_end(const Arrivals *arrivals)
{
    for (size_t i = 0; i < arrivals->burst_count; i++) {
        if (arrivals->bursts[i].requests > 0 && arrivals->bursts[i].every_s > 0) {
            return false;
        }
    }
    return arrivals->process != ARRIVALS_CLOSED_LOOP &&
           (arrivals->rate_per_s == 0 ||
            (arrivals->ramp_count > 0 && arrivals->ramp[arrivals->ramp_count - 1].factor == 0));
}
