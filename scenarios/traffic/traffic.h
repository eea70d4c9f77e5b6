/* The requests that a scenario describes: a recorded trace or a generated workload, with whatever
 * is mixed into it, through the transforms. Every command that takes a trace gets it here.
 *
 * Open traffic never changes, so threads may each replay it through a source of their own. */
#ifndef SCENARIOS_TRAFFIC_TRAFFIC_H
#define SCENARIOS_TRAFFIC_TRAFFIC_H

#include "scenarios/parse/notes.h"
#include "scenarios/parse/scenario.h"
#include "traces/trace.h"

typedef struct Traffic Traffic;

typedef struct {
    const char *format;        /* of the trace, or "workload" */
    uint64_t checksum;         /* of what was read; neither the seed nor a transform moves it */
    bool generated;            /* a new seed gives new requests; a recorded trace needs --jitter */
    bool has_identity;         /* some prompts can share a prefix */
    bool lacks_times;          /* nothing gave it any, so every request arrives at 0 */
    bool has_replicas;         /* recorded routing */
    double assumed_hit_rate;   /* above 0 where the identity was made up to reach this */
    bool has_followers;        /* requests that wait for another to end */
    bool transformed;          /* anything but one recorded trace as it is */
    int64_t clients;           /* of a closed loop, which has no rate to scale; otherwise 0 */
    int64_t sessions;          /* of --sessions, which `clients` then equals; otherwise 0 */
    int64_t time_step_ns;      /* of timestamps coarse enough to make false bursts; otherwise 0 */
    int64_t expected_requests; /* for progress: an estimate, or 0 if there is none */
} TrafficFacts;

/* Whether the scenario names any traffic. */
bool traffic_is_named(const Scenario *scenario);
/* Fails if it names none, for a command that replays. */
bool traffic_check_named(const Scenario *scenario, KvsimError *error);

/* Reads the files and checks the options. `earlier`, which may be NULL and must outlive the result,
 * lends the files that it read in the same way: a study that varies --rate-scale, --seed or any
 * other option opens its traffic again for each value, cheaply, and reads the trace once. */
bool traffic_open(Arena *arena, const Scenario *scenario, const Traffic *earlier, Notes *notes,
                  Traffic **opened, KvsimError *error);

/* For a study in which timing matters: coarse timestamps that no --jitter spreads. */
void traffic_warn_of_false_bursts(const Traffic *traffic, Notes *notes);

/* A new, rewindable stream, which allocates from `arena` as it goes. A follower's `arrival_ns` is
 * an estimate. */
KvsimSource traffic_source(Arena *arena, const Traffic *traffic);
/* The same for a study that has no engine to end requests: each follower arrives at its estimated
 * time, and the stream is in order of arrival. */
KvsimSource traffic_timed_source(Arena *arena, const Traffic *traffic);

const TrafficFacts *traffic_facts(const Traffic *traffic);
/* The recorded trace of --trace, or NULL. */
const Trace *traffic_trace(const Traffic *traffic);
/* The workload as it was generated, options included, or NULL. */
const cJSON *traffic_workload(const Traffic *traffic);
/* Adds "format", "checksum", "has_identity", "assumed_hit_rate" and, of a recorded trace, "rows",
 * "failed", "rate_limited" and "bad_rows". */
void traffic_describe(Arena *arena, const Traffic *traffic, cJSON *object);

#endif
