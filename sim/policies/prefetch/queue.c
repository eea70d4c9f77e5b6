/* Loads the cached prefix or swapped state of the next requests from a lower tier while they wait.
 * It looks when blocks are freed, and when the head of the queue changes. */
#include "sim/policies/output_cap.h"

typedef struct {
    KvsimHost *host;
    const KvsimEngine *engine;
    int32_t depth; /* 0 where there is no tier */
} Prefetcher;

typedef struct {
    bool done; /* all that the tiers had was asked for, in this wait */
} PrefetchNotes;

/* Each takes only the room that those ahead leave, or their start would evict what it loaded. */
static void prefetch_head(const Prefetcher *prefetcher)
{
    KvsimHost *host = prefetcher->host;
    int64_t room = host->state(host).free_blocks;
    const KvsimJob *job = host->waiting_after(host, NULL);
    for (int32_t place = 0; job != NULL && place < prefetcher->depth && room > 0; place++) {
        PrefetchNotes *notes = host->notes(host, job);
        const int64_t blocks = blocks_holding(prefetcher->host, known_tokens(job));
        if (!notes->done && job->retention > 0) {
            const int64_t max_blocks =
                room - host->hit_tokens(host, job) / prefetcher->engine->block_size;
            notes->done = max_blocks > 0 && host->prefetch(host, job, max_blocks) < max_blocks;
        }
        room -= blocks - job->reserved_blocks;
        job = host->waiting_after(host, job);
    }
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    const Prefetcher *prefetcher = state;
    if (prefetcher->depth == 0 || event == KVSIM_EVENT_SHORTAGE) {
        return;
    }
    if (event == KVSIM_EVENT_PREEMPTED) {
        *(PrefetchNotes *)prefetcher->host->notes(prefetcher->host, job) = (PrefetchNotes){0};
    } else {
        prefetch_head(prefetcher);
    }
}

static bool has_a_tier(const KvsimConfig *config)
{
    for (int32_t i = 0; i < config->tier_count; i++) {
        if (config->tiers[i].capacity_bytes > 0) {
            return true;
        }
    }
    return false;
}

static void *create(KvsimHost *host)
{
    Prefetcher *prefetcher = host->allocate(host, 1, sizeof(Prefetcher));
    const KvsimConfig *config = host->state(host).config;
    prefetcher->host = host;
    prefetcher->engine = &config->engine;
    if (has_a_tier(config) && config->engine.enable_prefix_caching) {
        prefetcher->depth = (int32_t)host->parameter(host, "prefetch_depth");
    }
    return prefetcher;
}

const KvsimPart prefetch_queue = {
    .name = "queue",
    .summary = "load the next requests' prefixes and swapped state while they wait",
    .decision = KVSIM_PREFETCH,
    .parameters = (const KvsimParameter[]){{"prefetch_depth", 2, 1, KVSIM_QUEUE_WINDOW, true, NULL,
                                            "how many requests at the head of the queue"},
                                           {0}},
    .job_bytes = sizeof(PrefetchNotes),
    .create = create,
    .notify = notify,
};
