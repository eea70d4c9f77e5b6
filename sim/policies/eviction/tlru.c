/* Tail-optimised LRU (arXiv:2510.15152). A conversation of L tokens whose next turn adds Q needs
 * only L + Q - threshold of them cached to keep that turn's prefill within the threshold. The rest
 * of its tail goes first, and then everything goes as in LRU. It aims at tail TTFT, not at hit
 * rate. */
#include "sim/policies/instance.h"

enum {
    QUEUE_SPARE,
    QUEUE_NEEDED,
    QUEUES
};

typedef struct {
    int32_t spare_blocks; /* at the end of each conversation */
    int64_t released_order;
    int32_t needed_blocks; /* by the conversation that was released then */
} TailLru;

static bool need_the_same(const KvsimRun *upper, const KvsimRun *lower)
{
    return *(const int32_t *)upper->notes == *(const int32_t *)lower->notes;
}

static void *create(KvsimHost *host)
{
    TailLru *tlru = host->allocate(host, 1, sizeof *tlru);
    const double tokens =
        host->parameter(host, "threshold_tokens") - host->parameter(host, "next_prompt_tokens");
    tlru->spare_blocks = tokens > 0 ? (int32_t)tokens / host->state(host).block_size : 0;
    policy_allow_folding(host, (FoldRule){.alike = need_the_same});
    return tlru;
}

/* The deepest run is released first. A shared run keeps the most that any of its users needed. */
static void released(void *state, KvsimRun *run, const KvsimJob *job)
{
    (void)job;
    TailLru *tlru = state;
    if (run->released_order != tlru->released_order) {
        tlru->released_order = run->released_order;
        tlru->needed_blocks = run->prefix.blocks - tlru->spare_blocks;
    }
    int32_t *needed_blocks = run->notes;
    *needed_blocks = tlru->needed_blocks > *needed_blocks ? tlru->needed_blocks : *needed_blocks;
}

static KvsimRank rank(void *state, const KvsimRun *run)
{
    (void)state;
    const int32_t needed_blocks = *(const int32_t *)run->notes;
    const int32_t queue = run->prefix.blocks > needed_blocks ? QUEUE_SPARE : QUEUE_NEEDED;
    return (KvsimRank){queue, run->released_order, needed_blocks};
}

static const KvsimParameter PARAMETERS[] = {
    {"threshold_tokens", 4096, 0, KVSIM_MAX_TOKENS, true,
     .help = "the prefill that a turn can afford"},
    {"next_prompt_tokens", 256, 0, KVSIM_MAX_TOKENS, true,
     .help = "what the next turn is expected to add"},
    {0},
};

const KvsimPart eviction_tlru = {
    .name = "tlru",
    .summary = "tail-optimised LRU: first the tails that are cheap enough to compute again",
    .decision = KVSIM_EVICTION,
    .parameters = PARAMETERS,
    .create = create,
    .eviction = &(const KvsimEviction){.run_bytes = sizeof(int32_t),
                                       .queues = QUEUES,
                                       .joins_runs = true,
                                       .rank = rank,
                                       .released = released},
};
