#include "traces/transforms/combine.h"

/* Keeps the spaces of a mix's parts apart from those of a loop's passes. */
#define FIRST_PASS_SPACE (UINT64_C(1) << 32)

/* ---- Mix ---- */

typedef struct {
    MixInput input;
    KvsimRequest waiting;
    bool ended;
} Lane;

typedef struct {
    Arena *arena;
    Lane *lanes;
    size_t lane_count;
    Lane *taken; /* read again only now, as its segments were lent out until now */
    int64_t sent;
    Segments segments;
} TraceMix;

static bool refill(Lane *lane, KvsimError *error)
{
    const KvsimNext next = source_next(&lane->input.source, &lane->waiting, error);
    lane->ended = next != KVSIM_NEXT_REQUEST;
    lane->waiting.arrival_ns -= lane->ended ? 0 : lane->input.start_ns;
    return next != KVSIM_NEXT_ERROR;
}

static KvsimNext next_mixed(void *context, KvsimRequest *request, KvsimError *error)
{
    TraceMix *mixer = context;
    Lane *first = NULL;
    for (Lane *lane = mixer->lanes; lane < mixer->lanes + mixer->lane_count; lane++) {
        if ((mixer->sent == 0 || lane == mixer->taken) && !refill(lane, error)) {
            return KVSIM_NEXT_ERROR;
        }
        if (!lane->ended && lane->waiting.follows) {
            first = lane;
            break;
        }
        if (!lane->ended &&
            (first == NULL || lane->waiting.arrival_ns < first->waiting.arrival_ns)) {
            first = lane;
        }
    }
    mixer->taken = first;
    if (first == NULL) {
        return KVSIM_NEXT_END;
    }
    *request = first->waiting;
    request->id = mixer->sent++;
    if (first != mixer->lanes) {
        request_move_identity(mixer->arena, request, (uint64_t)(first - mixer->lanes),
                              &mixer->segments);
    }
    return KVSIM_NEXT_REQUEST;
}

KvsimSource with_mix(Arena *arena, const MixInput *inputs, size_t count)
{
    TraceMix *mixer = ARENA_NEW(arena, TraceMix);
    *mixer =
        (TraceMix){.arena = arena, .lanes = ARENA_ARRAY(arena, Lane, count), .lane_count = count};
    for (size_t i = 0; i < count; i++) {
        mixer->lanes[i].input = inputs[i];
    }
    return (KvsimSource){.context = mixer, .next = next_mixed};
}

/* ---- Loop ---- */

typedef struct {
    Arena *arena;
    KvsimSource input;
    int64_t passes, period_ns;
    int64_t pass;
    int64_t chains, first_ns, last_ns, rows; /* of the first pass */
    int64_t longest_chain, chain_length, latest_turn_ns;
    Segments segments;
} Looper;

static void measure(Looper *looper, const KvsimRequest *request)
{
    looper->rows = MAX(looper->rows, request->id + 1);
    looper->chain_length = request->follows ? looper->chain_length + 1 : 1;
    looper->longest_chain = MAX(looper->longest_chain, looper->chain_length);
    looper->latest_turn_ns = MAX(looper->latest_turn_ns, request->arrival_ns);
    if (!request->follows) {
        looper->first_ns = looper->chains++ == 0 ? request->arrival_ns : looper->first_ns;
        looper->last_ns = request->arrival_ns;
    }
}

/* A pass and one mean gap. Where all conversations start at once, their turns give the span. */
static int64_t period_of(const Looper *looper)
{
    const bool spread = looper->last_ns > looper->first_ns;
    const int64_t span_ns = (spread ? looper->last_ns : looper->latest_turn_ns) - looper->first_ns;
    const int64_t gaps = (spread ? looper->chains : looper->longest_chain) - 1;
    return gaps > 0 ? time_after(span_ns, span_ns / gaps) : 0;
}

static bool start_next_pass(Looper *looper, KvsimError *error)
{
    looper->period_ns = period_of(looper);
    if ((Wide)looper->period_ns * (looper->passes - 1) + looper->last_ns > KVSIM_MAX_TIME_NS ||
        (Wide)looper->rows * looper->passes > INT64_MAX) {
        return FAIL(error, "--loop %lld makes the trace too long", (long long)looper->passes);
    }
    looper->pass++;
    return looper->input.rewind(looper->input.context, error);
}

static KvsimNext next_looped(void *context, KvsimRequest *request, KvsimError *error)
{
    Looper *looper = context;
    KvsimNext next = source_next(&looper->input, request, error);
    if (next == KVSIM_NEXT_END && looper->chains > 0 && looper->pass + 1 < looper->passes) {
        next = start_next_pass(looper, error) ? source_next(&looper->input, request, error)
                                              : KVSIM_NEXT_ERROR;
    }
    if (next != KVSIM_NEXT_REQUEST) {
        return next;
    }
    if (looper->pass == 0) {
        measure(looper, request);
        return next;
    }
    request->id += looper->pass * looper->rows;
    request->arrival_ns = time_after(request->arrival_ns, looper->pass * looper->period_ns);
    request->warmup = false;
    request_move_identity(looper->arena, request, FIRST_PASS_SPACE + (uint64_t)looper->pass,
                          &looper->segments);
    return next;
}

KvsimSource with_loop(Arena *arena, KvsimSource input, int64_t passes)
{
    Looper *looper = ARENA_NEW(arena, Looper);
    *looper = (Looper){.arena = arena, .input = input, .passes = passes};
    return (KvsimSource){.context = looper, .next = next_looped};
}
