/* Each request leaves a context: its prompt and output. The context rests for a gap, and then lies
 * on the shelf for its length until a request takes it or newer ones push it off. */
#include "traces/transforms/reuse.h"

#include <string.h>

#include "sim/base/hash.h"
#include "sim/base/heap.h"
#include "sim/base/list.h"
#include "traces/transforms/stream.h"

enum {
    SHELVES = 4 * 32, /* four to each doubling of length */
    SHELF_ROOM = 8,
    MOST_RESTING = 100000,
    MOST_SEGMENTS = 32,
    /* A shortfall is made up over about this many requests, and sooner in a short trace. */
    CATCH_UP_REQUESTS = 16,
    REQUESTS_PER_CATCH_UP = 100,
    MOST_WOKEN_EARLY = 8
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
    Context *contexts[SHELF_ROOM];
    size_t count;
} Shelf;

typedef struct {
    Shelf *shelf; /* NULL if none was found */
    size_t index;
    int32_t tokens; /* to share with it */
    bool branches;  /* the context stays for others */
} Place;

typedef struct {
    Arena *arena;
    KvsimSource input;
    const Reuse *reuse;
    gsl_rng *random;
    Heap resting;
    Shelf shelves[SHELVES];
    int64_t requests, prompt_tokens, reused_tokens;
    uint64_t sessions;
    KvsimSegment segments[MOST_SEGMENTS + 1];
} Weaver;

Reuse reuse_assumed(double hit_rate)
{
    return (Reuse){
        .hit_rate = hit_rate,
        .gap_s = {.kind = DISTRIBUTION_LOGNORMAL, .scale = 120, .shape = 1, .most = 3600}};
}

/* ---- Shelves ---- */

static int shelf_of(int32_t tokens)
{
    const int doubling = 31 - __builtin_clz((unsigned)tokens | 4);
    return 4 * doubling + ((tokens >> (doubling - 2)) & 3) - (tokens < 4 ? 4 : 0);
}

static Context *take(Shelf *shelf, size_t index)
{
    Context *context = shelf->contexts[index];
    shelf->count--;
    memmove(&shelf->contexts[index], &shelf->contexts[index + 1],
            (shelf->count - index) * sizeof *shelf->contexts);
    return context;
}

static void wake_first(Weaver *weaver)
{
    Context *context = OWNER_OF(weaver->resting.items->link, Context, link);
    Shelf *shelf = &weaver->shelves[shelf_of(context->tokens)];
    heap_remove(&weaver->resting, &context->link);
    if (shelf->count == SHELF_ROOM) {
        arena_free(take(shelf, 0));
    }
    shelf->contexts[shelf->count++] = context;
}

/* The newest context near the prompt's length: shorter than it if `step` is -1, and otherwise not
 * shorter. */
static Place find(Weaver *weaver, const KvsimRequest *request, int step)
{
    for (int at = shelf_of(request->prompt_tokens); at >= 0 && at < SHELVES; at += step) {
        Shelf *shelf = &weaver->shelves[at];
        for (size_t i = shelf->count; i-- > 0;) {
            const Context *context = shelf->contexts[i];
            if ((context->tokens < request->prompt_tokens) == (step < 0) &&
                context->adapter == request->adapter) {
                return (Place){shelf, i, context->tokens, false};
            }
        }
    }
    return (Place){0};
}

/* A whole earlier context is a plain next turn. Part of a longer one is a turn that was edited; it
 * serves where no context covers half of the prompt, or where the hit rate is `behind`. Then the
 * longer one also stays, or a high hit rate would use up the long contexts that it needs. */
static Place choose(Weaver *weaver, const KvsimRequest *request, bool behind)
{
    const Place whole = find(weaver, request, -1);
    if (!behind && whole.tokens >= request->prompt_tokens / 2) {
        return whole;
    }
    Place part = find(weaver, request, 1);
    part.tokens = request->prompt_tokens - MAX(1, behind ? 0 : request->prompt_tokens / 8);
    part.branches = behind;
    return part.shelf != NULL ? part : whole;
}

/* ---- Weaving ---- */

/* The chance that this request goes on from an earlier one. It is above 1 where even that is too
 * little. It does not depend on the request's length, so long prompts are reused like short ones.
 */
static double chance_to_go_on(const Weaver *weaver)
{
    const double hit_rate = weaver->reuse->hit_rate;
    const double owed = hit_rate * (double)weaver->prompt_tokens - (double)weaver->reused_tokens;
    const double mean_prompt = share_of((double)weaver->prompt_tokens, (double)weaver->requests);
    const int64_t horizon = MIN(CATCH_UP_REQUESTS, 1 + weaver->requests / REQUESTS_PER_CATCH_UP);
    return hit_rate + share_of(owed, (double)horizon * mean_prompt);
}

static Place find_earlier_turn(Weaver *weaver, const KvsimRequest *request)
{
    const double chance = chance_to_go_on(weaver);
    if (gsl_rng_uniform(weaver->random) >= chance) {
        return (Place){0};
    }
    const bool behind = chance > 1;
    Place place = choose(weaver, request, behind);
    /* Early in a trace, or in one without times, nothing has rested for long enough. */
    for (int i = 0; i < MOST_WOKEN_EARLY && behind && weaver->resting.count > 0 &&
                    place.tokens < weaver->reuse->hit_rate * request->prompt_tokens;
         i++) {
        wake_first(weaver);
        place = choose(weaver, request, behind);
    }
    return place;
}

static void add_own_segment(Weaver *weaver, KvsimRequest *request)
{
    weaver->segments[request->segment_count++] =
        (KvsimSegment){hash_chain(request->session, (uint64_t)weaver->requests),
                       request->prompt_tokens + request->output_tokens};
}

static void go_on_from(Weaver *weaver, KvsimRequest *request, const Place *place)
{
    const Context *context = place->shelf->contexts[place->index];
    KvsimSegment *last = NULL;
    do {
        last = &weaver->segments[request->segment_count];
        *last = context->segments[request->segment_count++];
    } while (last->end_token < place->tokens);
    request->session = place->branches ? ++weaver->sessions : context->session;
    if (place->tokens == context->tokens) {
        last->end_token = request->prompt_tokens + request->output_tokens;
    } else {
        last->end_token = place->tokens;
        add_own_segment(weaver, request);
    }
    if (!place->branches) {
        arena_free(take(place->shelf, place->index));
    }
}

static void leave_context(Weaver *weaver, const KvsimRequest *request)
{
    if (request->segment_count > MOST_SEGMENTS) {
        return;
    }
    const size_t segment_bytes = (size_t)request->segment_count * sizeof(KvsimSegment);
    Context *context = arena_resize(weaver->arena, NULL, 1, sizeof *context + segment_bytes);
    *context = (Context){.session = request->session,
                         .adapter = request->adapter,
                         .tokens = request->prompt_tokens + request->output_tokens,
                         .segment_count = request->segment_count};
    memcpy(context->segments, request->segments, segment_bytes);
    const int64_t gap_ns = s_to_ns(distribution_draw(&weaver->reuse->gap_s, weaver->random));
    const int64_t due_ns = MAX(time_after(request->arrival_ns, gap_ns), estimated_end_ns(request));
    heap_set(weaver->arena, &weaver->resting, &context->link, (HeapKey){due_ns, weaver->requests});
}

static KvsimNext next_woven(void *context, KvsimRequest *request, KvsimError *error)
{
    Weaver *weaver = context;
    const KvsimNext next = source_next(&weaver->input, request, error);
    if (next != KVSIM_NEXT_REQUEST) {
        return next;
    }
    while (weaver->resting.count > MOST_RESTING ||
           (weaver->resting.count > 0 && weaver->resting.items->key.major <= request->arrival_ns)) {
        wake_first(weaver);
    }
    const int32_t common = (int32_t)MIN(weaver->reuse->common_tokens, request->prompt_tokens);
    const Place place = find_earlier_turn(weaver, request);
    request->segments = weaver->segments;
    request->segment_count = 0;
    if (place.shelf != NULL && place.tokens > common) {
        go_on_from(weaver, request, &place);
        weaver->reused_tokens += place.tokens;
    } else {
        request->session = ++weaver->sessions;
        weaver->segments[0] = (KvsimSegment){COMMON_PREFIX_ID, common};
        request->segment_count = common > 0;
        add_own_segment(weaver, request);
        weaver->reused_tokens += weaver->requests > 0 ? common : 0;
    }
    leave_context(weaver, request);
    weaver->requests++;
    weaver->prompt_tokens += request->prompt_tokens;
    return next;
}

KvsimSource with_reuse(Arena *arena, KvsimSource input, const Reuse *reuse, uint64_t seed)
{
    Weaver *weaver = ARENA_NEW(arena, Weaver);
    weaver->arena = arena;
    weaver->input = input;
    weaver->reuse = reuse;
    weaver->random = random_stream(arena, seed, "reuse", 0);
    return (KvsimSource){.context = weaver, .next = next_woven};
}
