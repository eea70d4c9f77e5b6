/* Among the least urgent requests, preempts the one with the fewest tokens to compute again. The
 * most urgent and earliest request is spared, so one always makes progress.
 *
 * When long prompts overflow the pool, the victim is swapped to the first tier if that is quicker
 * than computing it again. */
#include "sim/policies/forecast/demand.h"
#include "sim/policies/output_cap.h"
#include "sim/timing/step_model.h"

typedef struct {
    KvsimHost *host;
    const KvsimConfig *config;
    const DemandForecast *demand;
    double spill_tokens; /* 0 is never */
} LeastWork;

static bool has_precedence(const KvsimJob *job, const KvsimJob *other)
{
    return job->priority != other->priority ? job->priority < other->priority
                                            : job->order < other->order;
}

static bool is_better_victim(const KvsimJob *job, const KvsimJob *other)
{
    if (job->priority != other->priority) {
        return job->priority > other->priority;
    }
    return job->computed_tokens != other->computed_tokens
               ? job->computed_tokens < other->computed_tokens
               : job->order > other->order;
}

/* A write-through tier has the victim's blocks already. */
static bool should_spill(const LeastWork *chooser, const KvsimJob *victim)
{
    const KvsimConfig *config = chooser->config;
    const KvsimTier *tier = &config->tiers[0];
    if (chooser->spill_tokens == 0 || known_tokens(victim) < chooser->spill_tokens ||
        (tier->write_policy == KVSIM_WRITE_THROUGH && config->engine.enable_prefix_caching) ||
        demand_excess_blocks(chooser->demand) <= 0) {
        return false;
    }
    const double tokens = victim->computed_tokens;
    const double bytes = (double)victim->held_blocks * (double)config->engine.block_bytes;
    const double transfer_s = ns_to_s(tier->latency_ns) + bytes / tier->bandwidth_bytes_per_s;
    return 2 * transfer_s < prefill_cost_s(config, tokens);
}

static const KvsimJob *choose(void *state, const KvsimJob *needy, bool *swap)
{
    const LeastWork *chooser = state;
    KvsimHost *host = chooser->host;
    const KvsimJob *spared = host->running_before(host, NULL), *victim = NULL;
    for (const KvsimJob *job = host->running_before(host, spared); job != NULL;
         job = host->running_before(host, job)) {
        const KvsimJob *candidate = job;
        if (has_precedence(job, spared)) {
            candidate = spared;
            spared = job;
        }
        if (victim == NULL || is_better_victim(candidate, victim)) {
            victim = candidate;
        }
    }
    victim = victim != NULL ? victim : needy;
    *swap = *swap || should_spill(chooser, victim);
    return victim;
}

static void *create(KvsimHost *host)
{
    LeastWork *chooser = host->allocate(host, 1, sizeof(LeastWork));
    chooser->host = host;
    chooser->config = host->state(host).config;
    chooser->demand = host->state_of(host, &common_demand);
    const KvsimEngine *engine = &chooser->config->engine;
    double longest_tokens = (double)engine->kv_blocks * engine->block_size;
    if (engine->max_model_len > 0) {
        longest_tokens = MIN(longest_tokens, engine->max_model_len);
    }
    if (chooser->config->tier_count > 0 && host->parameter(host, "spill") != 0) {
        chooser->spill_tokens = MAX(host->parameter(host, "spill_share") * longest_tokens, 1);
    }
    return chooser;
}

const KvsimPart victim_least_work = {
    .name = "least-work",
    .summary = "the least urgent request with the fewest tokens to compute again",
    .decision = KVSIM_VICTIM,
    .parameters =
        (const KvsimParameter[]){
            {"spill", 1, 0, 0, true, "off|on", "off swaps only as --preemption-mode says"},
            {"spill_share", 0.25, 0, 1, false, NULL,
             "a victim may be swapped if it has this share of the longest possible request"},
            {0}},
    .uses = (const KvsimPart *const[]){&common_demand, NULL},
    .create = create,
    .victim = &(const KvsimVictim){.choose = choose},
};
