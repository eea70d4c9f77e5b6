#include "sim/policies/forecast/tier_hits.h"

#include "sim/base/numbers.h"
#include "sim/timing/step_model.h"

/* Reading is compared with computing for a prompt that fills this share of the GPU's pool. */
#define TYPICAL_PROMPT_SHARE 0.125

struct TierHits {
    KvsimHost *host;
    int32_t counted[KVSIM_MAX_TIERS]; /* indices into the configuration's tiers */
    int32_t count;
    int64_t capacity_blocks;
};

int32_t tier_hits_cached_tokens(const TierHits *tiers, const KvsimJob *job)
{
    KvsimHost *host = tiers->host;
    int32_t tokens = host->hit_tokens(host, job);
    for (int32_t i = 0; i < tiers->count; i++) {
        const int32_t in_tier = host->tier_hit_tokens(host, job, tiers->counted[i]);
        tokens = MAX(tokens, in_tier);
    }
    return tokens;
}

int64_t tier_hits_capacity_blocks(const TierHits *tiers)
{
    return tiers->capacity_blocks;
}

static bool is_worth_reading(const KvsimConfig *config, const KvsimTier *tier)
{
    const double blocks = TYPICAL_PROMPT_SHARE * (double)config->engine.kv_blocks;
    const double read_s =
        ns_to_s(tier->latency_ns) +
        MAX(blocks * (double)config->engine.block_bytes / tier->bandwidth_bytes_per_s,
            share_of(blocks, tier->iops));
    return tier->capacity_bytes > 0 && tier->write_policy != KVSIM_WRITE_NONE &&
           read_s < prefill_cost_s(config, blocks * config->engine.block_size);
}

static int64_t replica_share_blocks(const KvsimConfig *config, const KvsimTier *tier)
{
    const int64_t sharers = tier->fleet_wide ? MAX(config->fleet.replicas, 1) : 1;
    return tier->capacity_bytes / MAX(tier->replication, 1) / sharers /
           MAX(config->engine.block_bytes, 1);
}

/* Such a tier holds little that the GPU does not, and each of its hits evicts as a miss does. */
static bool mirrors_gpu(const KvsimConfig *config, const KvsimTier *tier, int64_t blocks)
{
    return tier->write_policy == KVSIM_WRITE_THROUGH && !tier->fleet_wide &&
           blocks <= config->engine.kv_blocks;
}

static void *create(KvsimHost *host)
{
    TierHits *tiers = host->allocate(host, 1, sizeof *tiers);
    const KvsimConfig *config = host->state(host).config;
    *tiers = (TierHits){.host = host, .capacity_blocks = config->engine.kv_blocks};
    for (int32_t i = 0; i < config->tier_count && host->parameter(host, "tier_hits") != 0; i++) {
        const KvsimTier *tier = &config->tiers[i];
        const int64_t blocks = replica_share_blocks(config, tier);
        if (is_worth_reading(config, tier) && !mirrors_gpu(config, tier, blocks)) {
            tiers->counted[tiers->count++] = i;
            tiers->capacity_blocks = MAX(tiers->capacity_blocks, blocks);
        }
    }
    return tiers;
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    const TierHits *tiers = state;
    if (tiers->count > 0 && (event == KVSIM_EVENT_ARRIVED || event == KVSIM_EVENT_PREEMPTED) &&
        job->retention > 0) {
        tiers->host->want_in_tiers(tiers->host, job);
    }
}

const KvsimPart common_tier_hits = {
    .name = "tier-hits",
    .summary = "counts a hit in a tier as cached, and spares waiting requests' blocks there",
    .decision = KVSIM_COMMON,
    .parameters = (const KvsimParameter[]){{"tier_hits", 1, .choices = "off|on",
                                            .help = "off decides by the GPU's cache alone"},
                                           {0}},
    .create = create,
    .notify = notify,
};
