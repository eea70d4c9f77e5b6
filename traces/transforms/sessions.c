#include "traces/transforms/sessions.h"

#include <gsl/gsl_statistics_double.h>

#include "sim/base/hash.h"
#include "sim/base/heap.h"
#include "sim/base/list.h"
#include "sim/base/map.h"

enum {
    MIN_CONVERSATIONS_PER_PLACE = 4, /* one to warm up with, and some to measure */
    /* The end of the run cuts off long conversations more often than short ones. That lowers their
     * mean duration by one part in this, at most, unless it would take more requests than these. */
    CUT_OFF_BIAS_DIVISOR = 10,
    MAX_REQUESTS_AGAINST_BIAS = 100000
};

/* Keeps these passes' identities apart from those of a mix and a loop. */
#define FIRST_PASS_SPACE (UINT64_C(1) << 48)
/* Faster than any server, so that a conversation surely lasts as long as this makes it. */
#define MIN_NS_PER_OUTPUT_TOKEN INT64_C(1000000)

typedef struct {
    HeldRequest *first, *last;
    int64_t turns;
    int64_t pause_ns, output_tokens; /* summed */
    int64_t recorded_end_ns;         /* of its latest reply, in the input's time */
} HeldConversation;

typedef struct {
    HeapLink link;
    VECTOR(int64_t) draws; /* pass x conversations + conversation */
    int64_t start_ns, pause_ns, output_tokens;
} SessionPlace;

typedef struct {
    Arena *arena;
    KvsimSource input;
    SessionLoop settings;
    VECTOR(HeldConversation *) conversations;
    int64_t rows; /* one more than the input's highest id */
    SessionPlace *places;
    int64_t drawn, drawn_requests;

    /* What is coming out. */
    int64_t place;
    size_t draw;
    const HeldRequest *sent;
    int64_t sent_end_ns;
    Segments segments;
} SessionStage;

static int64_t duration_ns(int64_t pause_ns, int64_t output_tokens, int64_t ns_per_token)
{
    return (int64_t)MIN((Wide)output_tokens * ns_per_token + pause_ns, (Wide)KVSIM_MAX_TIME_NS);
}

/* ---- Reading the conversations ---- */

static void add_turn(Arena *arena, HeldConversation *conversation, KvsimRequest *turn, bool waited)
{
    const bool measured = turn->has_observed && turn->observed.latency_ns >= 0;
    const int64_t end_ns =
        measured ? time_after(turn->arrival_ns, turn->observed.latency_ns) : estimated_end_ns(turn);
    if (conversation->last == NULL) {
        turn->think_ns = 0;
    } else if (!waited) {
        turn->think_ns = MAX(turn->arrival_ns - conversation->recorded_end_ns, INT64_C(0));
    }
    turn->warmup = turn->has_observed = false; /* both were of another load */
    HeldRequest *held = request_hold(arena, turn);
    *(conversation->last != NULL ? &conversation->last->next : &conversation->first) = held;
    conversation->last = held;
    conversation->turns++;
    conversation->pause_ns = time_after(conversation->pause_ns, turn->think_ns);
    conversation->output_tokens += turn->output_tokens;
    conversation->recorded_end_ns = MAX(conversation->recorded_end_ns, end_ns);
}

static bool read_conversations(SessionStage *stage, KvsimError *error)
{
    const Trace *trace = stage->settings.trace;
    Map by_session = {0};
    const HeldConversation *previous = NULL;
    KvsimRequest turn;
    KvsimNext next;
    while ((next = source_next(&stage->input, &turn, error)) == KVSIM_NEXT_REQUEST) {
        if (turn.session == 0) {
            turn.session = turn.follows && previous != NULL
                               ? previous->last->request.session
                               : hash_chain(FIRST_PASS_SPACE, (uint64_t)turn.id) | 1;
        } else if (trace != NULL) {
            turn.session = trace_conversation_of(trace, turn.session);
        }
        MapValue *known = map_put(stage->arena, &by_session, turn.session);
        if (known->pointer == NULL) {
            known->pointer = ARENA_NEW(stage->arena, HeldConversation);
            VECTOR_PUSH(stage->arena, &stage->conversations, known->pointer);
        }
        add_turn(stage->arena, known->pointer, &turn, turn.follows && known->pointer == previous);
        previous = known->pointer;
        stage->rows = MAX(stage->rows, turn.id + 1);
    }
    return next == KVSIM_NEXT_END;
}

/* ---- Drawing them ---- */

static int64_t mean_min_duration_ns(const SessionStage *stage)
{
    Wide sum_ns = 0;
    for (size_t i = 0; i < stage->conversations.count; i++) {
        const HeldConversation *conversation = stage->conversations.items[i];
        sum_ns += duration_ns(conversation->pause_ns, conversation->output_tokens,
                              MIN_NS_PER_OUTPUT_TOKEN);
    }
    return (int64_t)(sum_ns / (int64_t)stage->conversations.count);
}

/* Over a run of k mean durations, those that complete are too short by a share of CV^2 / k. */
static int64_t conversations_against_bias(const SessionStage *stage)
{
    const size_t count = stage->conversations.count;
    double *durations_ns = ARENA_ARRAY(stage->arena, double, count);
    double turns = 0;
    for (size_t i = 0; i < count; i++) {
        const HeldConversation *conversation = stage->conversations.items[i];
        durations_ns[i] = (double)duration_ns(conversation->pause_ns, conversation->output_tokens,
                                              ESTIMATED_NS_PER_OUTPUT_TOKEN);
        turns += (double)conversation->turns;
    }
    const double mean_ns = gsl_stats_mean(durations_ns, 1, count);
    const double squared_cv = share_of(
        gsl_stats_variance_with_fixed_mean(durations_ns, 1, count, mean_ns), mean_ns * mean_ns);
    arena_free(durations_ns);
    return (int64_t)MIN(CUT_OFF_BIAS_DIVISOR * squared_cv * (double)stage->settings.count,
                        MAX_REQUESTS_AGAINST_BIAS * (double)count / turns);
}

static int64_t place_end_ns(const SessionPlace *place, int64_t ns_per_token)
{
    return time_after(place->start_ns,
                      duration_ns(place->pause_ns, place->output_tokens, ns_per_token));
}

static bool draw_next(SessionStage *stage, SessionPlace *place, KvsimError *error)
{
    const HeldConversation *conversation =
        stage->conversations.items[stage->drawn % (int64_t)stage->conversations.count];
    VECTOR_PUSH(stage->arena, &place->draws, stage->drawn++);
    place->pause_ns = time_after(place->pause_ns, conversation->pause_ns);
    place->output_tokens += conversation->output_tokens;
    stage->drawn_requests += conversation->turns;
    return (stage->drawn_requests <= MAX_SESSION_REQUESTS &&
            (Wide)stage->rows * (stage->drawn + 1) <= INT64_MAX) ||
           FAIL(error,
                "--sessions %lld takes more than the limit of %d requests on this traffic; replay "
                "a part of the fleet, or use --limit, or a lower --loop or --warmup",
                (long long)stage->settings.count, MAX_SESSION_REQUESTS);
}

/* Each conversation goes to the place that is expected to be free first. Then any place that could
 * run out before the run has been measured for as long as it warmed up gets more. */
static bool draw_all(SessionStage *stage, KvsimError *error)
{
    const SessionLoop *settings = &stage->settings;
    const int64_t stagger_ns =
        settings->stagger_ns > 0 ? settings->stagger_ns : mean_min_duration_ns(stage);
    const int64_t enough =
        MAX((MIN_CONVERSATIONS_PER_PLACE - 1) * settings->count, conversations_against_bias(stage));
    const int64_t per_pass = MAX((int64_t)stage->conversations.count, enough);
    const int64_t wanted = per_pass * MAX(settings->passes, 1) + settings->count;
    Heap by_end = {0};
    bool good = true;
    for (int64_t i = 0;
         good && (i < settings->count || (by_end.items != NULL && stage->drawn < wanted)); i++) {
        const bool starts = i < settings->count;
        SessionPlace *place =
            starts ? &stage->places[i] : OWNER_OF(by_end.items->link, SessionPlace, link);
        if (starts) {
            place->start_ns = (int64_t)((Wide)stagger_ns * i / settings->count);
        }
        good = draw_next(stage, place, error);
        heap_set(stage->arena, &by_end, &place->link,
                 (HeapKey){place_end_ns(place, ESTIMATED_NS_PER_OUTPUT_TOKEN), i});
    }
    const int64_t last_start_ns = stage->places[settings->count - 1].start_ns;
    for (SessionPlace *place = stage->places; place < stage->places + settings->count; place++) {
        while (good && place_end_ns(place, MIN_NS_PER_OUTPUT_TOKEN) / 2 < last_start_ns) {
            good = draw_next(stage, place, error);
        }
    }
    return good;
}

/* ---- Sending them ---- */

static KvsimNext next_turn(void *context, KvsimRequest *request, KvsimError *error)
{
    SessionStage *stage = context;
    if (stage->drawn == 0 && (!read_conversations(stage, error) ||
                              (stage->conversations.count > 0 && !draw_all(stage, error)))) {
        return KVSIM_NEXT_ERROR;
    }
    if (stage->sent != NULL && stage->sent->next == NULL &&
        ++stage->draw == stage->places[stage->place].draws.count) {
        stage->place++;
        stage->draw = 0;
    }
    if (stage->drawn == 0 || stage->place == stage->settings.count) {
        stage->sent = NULL;
        return KVSIM_NEXT_END;
    }
    const SessionPlace *place = &stage->places[stage->place];
    const int64_t count = (int64_t)stage->conversations.count;
    const int64_t draw = place->draws.items[stage->draw];
    const bool opens = stage->sent == NULL || stage->sent->next == NULL;
    stage->sent = opens ? stage->conversations.items[draw % count]->first : stage->sent->next;
    *request = stage->sent->request;
    request->follows = !opens || stage->draw > 0;
    request->arrival_ns =
        request->follows ? time_after(stage->sent_end_ns, request->think_ns) : place->start_ns;
    stage->sent_end_ns = estimated_end_ns(request);
    if (draw >= count) {
        request->id += draw / count * stage->rows;
        request_move_identity(stage->arena, request, FIRST_PASS_SPACE + (uint64_t)(draw / count),
                              &stage->segments);
    }
    return KVSIM_NEXT_REQUEST;
}

KvsimSource with_sessions(Arena *arena, KvsimSource input, SessionLoop settings)
{
    SessionStage *stage = ARENA_NEW(arena, SessionStage);
    *stage = (SessionStage){.arena = arena,
                            .input = input,
                            .settings = settings,
                            .places = ARENA_ARRAY(arena, SessionPlace, settings.count)};
    return (KvsimSource){.context = stage, .next = next_turn};
}
