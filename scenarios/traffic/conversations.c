#include "scenarios/traffic/conversations.h"

#include "scenarios/parse/unused.h"
#include "sim/base/map.h"
#include "traces/source.h"

enum {
    SAMPLED_REQUESTS = 100000, /* enough to tell what kind of trace it is */
    LONG_PAUSE_S = 3600,
    FEW_CONVERSATIONS = 20
};

typedef struct {
    int64_t first_turns, later_turns, timed_later_turns, sub_agent_turns;
    double pause_s, long_pause_s; /* from one arrival to the next, summed */
} TurnSample;

static bool sample_turns(Arena *arena, const Pipeline *pipeline, bool until_timed,
                         TurnSample *sample, KvsimError *error)
{
    Arena *scratch = arena_child(arena);
    TrafficOrigin origin = pipeline->origins[0];
    origin.arrivals = NULL;
    const Pipeline recorded = {.origins = &origin, .origin_count = 1, .seed = pipeline->seed};
    const KvsimSource source = pipeline_source(scratch, &recorded);
    Map last_arrivals = {0};
    KvsimRequest request;
    KvsimNext next = KVSIM_NEXT_END;
    for (int i = 0; i < SAMPLED_REQUESTS && !(until_timed && sample->timed_later_turns > 0) &&
                    (next = source_next(&source, &request, error)) == KVSIM_NEXT_REQUEST;
         i++) {
        const uint64_t session = origin.trace != NULL
                                     ? trace_conversation_of(origin.trace, request.session)
                                     : request.session;
        const MapValue *last = session != 0 ? map_find(&last_arrivals, session) : NULL;
        const double pause_s = last != NULL ? ns_to_s(request.arrival_ns - last->number) : 0;
        sample->first_turns += last == NULL && !request.follows;
        sample->later_turns += last != NULL || request.follows;
        sample->timed_later_turns += pause_s > 0 && !request.follows;
        sample->sub_agent_turns += session != request.session;
        sample->pause_s += pause_s;
        sample->long_pause_s += pause_s > LONG_PAUSE_S ? pause_s : 0;
        map_put(scratch, &last_arrivals, session)->number = request.arrival_ns;
    }
    arena_destroy(scratch);
    return next != KVSIM_NEXT_ERROR;
}

static bool check_sessions(Arena *arena, const Scenario *scenario, const Pipeline *pipeline,
                           Notes *notes, KvsimError *error)
{
    TurnSample sample = {0};
    if (!refuse_unused(arena, scenario, "warmup-requests",
                       "cannot go with --sessions, which warms up by time: use --warmup", error) ||
        !sample_turns(arena, pipeline, false, &sample, error)) {
        return false;
    }
    if (sample.later_turns == 0 && pipeline->origin_count == 1) {
        return FAIL(error, "--sessions needs conversations, and no request here is a later turn of "
                           "one. Name their column with --columns session=NAME, or use --clients");
    }
    notes_add(notes, "Conversations are drawn from the traffic in turn, and a new one starts as "
                     "soon as one ends. Their starts are staggered, and the figures cover only the "
                     "time when all the sessions are in progress.");
    if (sample.first_turns < FEW_CONVERSATIONS && pipeline->origin_count == 1) {
        notes_add(notes,
                  "The traffic has only %lld conversation%s to draw from, so other ones may give "
                  "quite different figures.",
                  (long long)sample.first_turns, sample.first_turns == 1 ? "" : "s");
    }
    if (sample.timed_later_turns > 0) {
        notes_add(notes, "A turn with an arrival time waits for the reply before it, and then for "
                         "the pause that the trace shows.");
    }
    if (sample.sub_agent_turns > 0) {
        notes_add(notes, "Sub-agents count as part of their conversation, and take turns with it.");
    }
    if (sample.long_pause_s > sample.pause_s / 2) {
        notes_warn(notes,
                   "These conversations spend %.0f%% of their time in pauses of over an hour, so "
                   "--sessions counts those that are open, and most of them are idle.",
                   100 * sample.long_pause_s / sample.pause_s);
    }
    return true;
}

bool conversations_check(Arena *arena, const Scenario *scenario, const Pipeline *pipeline,
                         Notes *notes, KvsimError *error)
{
    if (pipeline->sessions > 0) {
        return check_sessions(arena, scenario, pipeline, notes, error);
    }
    const TrafficOrigin *origin = pipeline->origins;
    TurnSample sample = {0};
    if (origin->trace == NULL || !trace_facts(origin->trace)->has_sessions) {
        return true;
    }
    if (pipeline->clients == 0 && origin->arrivals == NULL) {
        if (trace_facts(origin->trace)->sessions_start_together) {
            notes_warn(notes, "Every conversation starts at time 0, as these traces do not say "
                              "when each began. --sessions N keeps N of them in progress.");
        }
        return true;
    }
    if (!sample_turns(arena, pipeline, true, &sample, error)) {
        return false;
    }
    if (sample.timed_later_turns > 0) {
        notes_warn(notes,
                   "This trace's turns have arrival times, so %s drops the think times between "
                   "them. --sessions N keeps them.",
                   pipeline->clients > 0 ? "--clients" : "--rate");
    }
    return true;
}
