#include "traces/transforms/reorder.h"

#include "sim/base/heap.h"
#include "sim/base/list.h"
#include "sim/base/random.h"
#include "sim/base/slab.h"

typedef struct {
    HeapLink link;
    HeldRequest *first, *last;
} Chain;

/* A stage sets some of the first fields, and the rest do nothing. */
typedef struct {
    int64_t jitter_ns;
    gsl_rng *random;
    int64_t from_ns, until_ns;
    bool parts_chains;

    Arena *arena;
    KvsimSource input;
    Heap chains;
    Slab spare;
    int64_t chains_made;
    Chain *growing;    /* the input's next request may follow this one's last */
    int64_t delay_ns;  /* of the chain being read */
    int64_t latest_ns; /* no later chain can come before this */
    bool input_ended;
    HeldRequest *lent; /* the request given out last, with the rest of its chain */
} Reorder;

static void hold(Reorder *reorder, KvsimRequest *request)
{
    if (reorder->growing == NULL || reorder->parts_chains) {
        request->follows = false;
        request->think_ns = 0;
    }
    HeldRequest *held = request_hold(reorder->arena, request);
    if (reorder->growing != NULL && request->follows) {
        reorder->growing->last = reorder->growing->last->next = held;
        return;
    }
    Chain *chain = slab_take(&reorder->spare);
    *chain = (Chain){.first = held, .last = held};
    heap_set(reorder->arena, &reorder->chains, &chain->link,
             (HeapKey){request->arrival_ns, reorder->chains_made++});
    reorder->growing = chain;
}

static bool read_one(Reorder *reorder, KvsimError *error)
{
    KvsimRequest request;
    const KvsimNext next = source_next(&reorder->input, &request, error);
    if (next != KVSIM_NEXT_REQUEST ||
        (!request.follows && request.arrival_ns >= reorder->until_ns)) {
        reorder->input_ended = true;
        return next != KVSIM_NEXT_ERROR;
    }
    if (!request.follows) {
        reorder->growing = NULL;
        reorder->latest_ns = request.arrival_ns;
        if (reorder->jitter_ns > 0) {
            reorder->delay_ns =
                (int64_t)(gsl_rng_uniform(reorder->random) * (double)reorder->jitter_ns);
        }
    }
    if (request.arrival_ns >= reorder->from_ns && request.arrival_ns < reorder->until_ns) {
        request.arrival_ns = time_after(request.arrival_ns, reorder->delay_ns);
        hold(reorder, &request);
    }
    return true;
}

/* The earliest chain, once it is whole and nothing can come before it. */
static Chain *settled_chain(const Reorder *reorder)
{
    const HeapEntry *top = heap_top(&reorder->chains);
    if (top == NULL) {
        return NULL;
    }
    Chain *chain = OWNER_OF(top->link, Chain, link);
    const bool settled = chain != reorder->growing && top->key.major <= reorder->latest_ns;
    return settled || reorder->input_ended ? chain : NULL;
}

static KvsimNext next_in_order(void *context, KvsimRequest *request, KvsimError *error)
{
    Reorder *reorder = context;
    HeldRequest *held = reorder->lent != NULL ? reorder->lent->next : NULL;
    arena_free(reorder->lent);
    reorder->lent = NULL;
    while (held == NULL) {
        Chain *chain = settled_chain(reorder);
        if (chain != NULL) {
            held = chain->first;
            heap_remove(&reorder->chains, &chain->link);
            slab_give(&reorder->spare, chain);
        } else if (reorder->input_ended) {
            return KVSIM_NEXT_END;
        } else if (!read_one(reorder, error)) {
            return KVSIM_NEXT_ERROR;
        }
    }
    reorder->lent = held;
    *request = held->request;
    request->arrival_ns -= reorder->from_ns;
    return KVSIM_NEXT_REQUEST;
}

static KvsimSource reordered(Arena *arena, KvsimSource input, Reorder settings)
{
    Reorder *reorder = ARENA_NEW(arena, Reorder);
    *reorder = settings;
    reorder->arena = arena;
    reorder->input = input;
    reorder->spare = slab_of(arena, sizeof(Chain));
    return (KvsimSource){.context = reorder, .next = next_in_order};
}

KvsimSource with_jitter(Arena *arena, KvsimSource input, int64_t jitter_ns, uint64_t seed)
{
    return reordered(arena, input,
                     (Reorder){.jitter_ns = jitter_ns,
                               .random = random_stream(arena, seed, "jitter", 0),
                               .until_ns = INT64_MAX});
}

KvsimSource with_slice(Arena *arena, KvsimSource input, int64_t from_ns, int64_t until_ns)
{
    return reordered(arena, input, (Reorder){.from_ns = from_ns, .until_ns = until_ns});
}

KvsimSource with_followers_timed(Arena *arena, KvsimSource input)
{
    return reordered(arena, input, (Reorder){.parts_chains = true, .until_ns = INT64_MAX});
}
