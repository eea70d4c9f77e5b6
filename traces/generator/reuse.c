/* Each request leaves a context: its prompt and output. The context rests for a gap, and then lies
 * in the bucket for its length until a request takes it or newer ones push it out. */
#include "traces/generator/reuse.h"

#include <string.h>

#include "sim/base/hash.h"
#include "sim/base/heap.h"
#include "sim/base/list.h"
#include "traces/source.h"

enum {
    BUCKETS = 4 * 32, /* four to each doubling of length */
    BUCKET_CONTEXTS = 8,
    MAX_RESTING = 100000,
    MAX_SEGMENTS = 32,
    /* A shortfall is made up over about this many requests, and sooner in a short trace. */
    CATCH_UP_REQUESTS = 16,
    REQUESTS_PER_CATCH_UP = 100,
    MAX_WOKEN_EARLY = 8
};

#define COMMON_PREFIX_ID UINT64_C(1)

typedef struct {
    HeapLink link;
    uint64_t session, adapter;
    int32_t tokens, segment_count;
    KvsimSegment segments[];
} Context;

/* Oldest first. */
typedef struct {
    Context *contexts[BUCKET_CONTEXTS];
    size_t count;
} LengthBucket;

typedef struct {
    LengthBucket *bucket; /* NULL if none was found */
    size_t index;
    int32_t tokens; /* to share with it */
    bool branches;  /* the context stays for others */
} EarlierTurn;

typedef struct {
    Arena *arena;
    KvsimSource input;
    const AssumedReuse *reuse;
    gsl_rng *random;
    Heap resting;
    LengthBucket buckets[BUCKETS];
    int64_t requests, prompt_tokens, reused_tokens;
    uint64_t sessions;
    KvsimSegment segments[MAX_SEGMENTS + 1];
} ReuseState;

AssumedReuse reuse_assumed(double hit_rate)
{
    return (AssumedReuse){
        .hit_rate = hit_rate,
        .gap_s = {.kind = DISTRIBUTION_LOGNORMAL, .scale = 120, .shape = 1, .max = 3600}};
}

/* ---- Buckets of contexts, by length ---- */

static int bucket_of(int32_t tokens)
{
    const int doubling = 31 - __builtin_clz((unsigned)tokens | 4);
    return 4 * doubling + ((tokens >> (doubling - 2)) & 3) - (tokens < 4 ? 4 : 0);
}

static Context *take(LengthBucket *bucket, size_t index)
{
    Context *context = bucket->contexts[index];
    bucket->count--;
    memmove(&bucket->contexts[index], &bucket->contexts[index + 1],
            (bucket->count - index) * sizeof *bucket->contexts);
    return context;
}

static void wake_first(ReuseState *state)
{
    Context *context = OWNER_OF(state->resting.items->link, Context, link);
    LengthBucket *bucket = &state->buckets[bucket_of(context->tokens)];
    heap_remove(&state->resting, &context->link);
    if (bucket->count == BUCKET_CONTEXTS) {
        arena_free(take(bucket, 0));
    }
    bucket->contexts[bucket->count++] = context;
}

/* The newest context near the prompt's length: shorter than it if `step` is -1, and otherwise not
 * shorter. */
static EarlierTurn find(ReuseState *state, const KvsimRequest *request, int step)
{
    for (int at = bucket_of(request->prompt_tokens); at >= 0 && at < BUCKETS; at += step) {
        LengthBucket *bucket = &state->buckets[at];
        for (size_t i = bucket->count; i-- > 0;) {
            const Context *context = bucket->contexts[i];
            if ((context->tokens < request->prompt_tokens) == (step < 0) &&
                context->adapter == request->adapter) {
                return (EarlierTurn){bucket, i, context->tokens, false};
            }
        }
    }
    return (EarlierTurn){0};
}

/* A whole earlier context is a plain next turn. Part of a longer one is a turn that was edited; it
 * serves where no context covers half of the prompt, or where the hit rate is `behind`. Then the
 * longer one also stays, or a high hit rate would use up the long contexts that it needs. */
static EarlierTurn choose(ReuseState *state, const KvsimRequest *request, bool behind)
{
    const EarlierTurn whole = find(state, request, -1);
    if (!behind && whole.tokens >= request->prompt_tokens / 2) {
        return whole;
    }
    EarlierTurn part = find(state, request, 1);
    part.tokens = request->prompt_tokens - MAX(1, behind ? 0 : request->prompt_tokens / 8);
    part.branches = behind;
    return part.bucket != NULL ? part : whole;
}

/* ---- Continuing conversations ---- */

/* The chance that this request goes on from an earlier one. It is above 1 where even that is too
 * little. It does not depend on the request's length, so long prompts are reused like short ones.
 */
static double chance_to_go_on(const ReuseState *state)
{
    const double hit_rate = state->reuse->hit_rate;
    const double owed = hit_rate * (double)state->prompt_tokens - (double)state->reused_tokens;
    const double mean_prompt = share_of((double)state->prompt_tokens, (double)state->requests);
    const int64_t horizon = MIN(CATCH_UP_REQUESTS, 1 + state->requests / REQUESTS_PER_CATCH_UP);
    return hit_rate + share_of(owed, (double)horizon * mean_prompt);
}

static EarlierTurn find_earlier_turn(ReuseState *state, const KvsimRequest *request)
{
    const double chance = chance_to_go_on(state);
    if (gsl_rng_uniform(state->random) >= chance) {
        return (EarlierTurn){0};
    }
    const bool behind = chance > 1;
    EarlierTurn place = choose(state, request, behind);
    /* Early in a trace, or in one without times, nothing has rested for long enough. */
    for (int i = 0; i < MAX_WOKEN_EARLY && behind && state->resting.count > 0 &&
                    place.tokens < state->reuse->hit_rate * request->prompt_tokens;
         i++) {
        wake_first(state);
        place = choose(state, request, behind);
    }
    return place;
}

static void add_own_segment(ReuseState *state, KvsimRequest *request)
{
    state->segments[request->segment_count++] =
        (KvsimSegment){hash_chain(request->session, (uint64_t)state->requests),
                       request->prompt_tokens + request->output_tokens};
}

static void go_on_from(ReuseState *state, KvsimRequest *request, const EarlierTurn *place)
{
    const Context *context = place->bucket->contexts[place->index];
    KvsimSegment *last = NULL;
    do {
        last = &state->segments[request->segment_count];
        *last = context->segments[request->segment_count++];
    } while (last->end_token < place->tokens);
    request->session = place->branches ? ++state->sessions : context->session;
    if (place->tokens == context->tokens) {
        last->end_token = request->prompt_tokens + request->output_tokens;
    } else {
        last->end_token = place->tokens;
        add_own_segment(state, request);
    }
    if (!place->branches) {
        arena_free(take(place->bucket, place->index));
    }
}

static void leave_context(ReuseState *state, const KvsimRequest *request)
{
    if (request->segment_count > MAX_SEGMENTS) {
        return;
    }
    const size_t segment_bytes = (size_t)request->segment_count * sizeof(KvsimSegment);
    Context *context = arena_resize(state->arena, NULL, 1, sizeof *context + segment_bytes);
    *context = (Context){.session = request->session,
                         .adapter = request->adapter,
                         .tokens = request->prompt_tokens + request->output_tokens,
                         .segment_count = request->segment_count};
    memcpy(context->segments, request->segments, segment_bytes);
    const int64_t gap_ns = s_to_ns(distribution_draw(&state->reuse->gap_s, state->random));
    const int64_t due_ns = MAX(time_after(request->arrival_ns, gap_ns), estimated_end_ns(request));
    heap_set(state->arena, &state->resting, &context->link, (HeapKey){due_ns, state->requests});
}

static KvsimNext next_with_reuse(void *context, KvsimRequest *request, KvsimError *error)
{
    ReuseState *state = context;
    const KvsimNext next = source_next(&state->input, request, error);
    if (next != KVSIM_NEXT_REQUEST) {
        return next;
    }
    while (state->resting.count > MAX_RESTING ||
           (state->resting.count > 0 && state->resting.items->key.major <= request->arrival_ns)) {
        wake_first(state);
    }
    const int32_t common = (int32_t)MIN(state->reuse->common_tokens, request->prompt_tokens);
    const EarlierTurn place = find_earlier_turn(state, request);
    request->segments = state->segments;
    request->segment_count = 0;
    if (place.bucket != NULL && place.tokens > common) {
        go_on_from(state, request, &place);
        state->reused_tokens += place.tokens;
    } else {
        request->session = ++state->sessions;
        state->segments[0] = (KvsimSegment){COMMON_PREFIX_ID, common};
        request->segment_count = common > 0;
        add_own_segment(state, request);
        state->reused_tokens += state->requests > 0 ? common : 0;
    }
    leave_context(state, request);
    state->requests++;
    state->prompt_tokens += request->prompt_tokens;
    return next;
}

KvsimSource with_reuse(Arena *arena, KvsimSource input, const AssumedReuse *reuse, uint64_t seed)
{
    ReuseState *state = ARENA_NEW(arena, ReuseState);
    state->arena = arena;
    state->input = input;
    state->reuse = reuse;
    state->random = random_stream(arena, seed, "reuse", 0);
    return (KvsimSource){.context = state, .next = next_with_reuse};
}
