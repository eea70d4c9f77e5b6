/* SGLang's admission: running requests are charged a share of the output that they may still
 * generate, and a new one all of it. The share falls while nothing goes wrong. */
#include "sim/policies/allocation/token_ratio.h"

#include "sim/policies/output_cap.h"

typedef struct {
    KvsimHost *host;
    const KvsimEngine *engine;
    double starting_ratio;
    double set_ratio; /* and the step at which it was set */
    int64_t set_step;
    bool full; /* nobody is tried until a request leaves the batch */
} TokenRatio;

typedef struct {
    int64_t admitted_step;
} TokenRatioNotes;

static double ratio_at(const TokenRatio *ratio, int64_t step)
{
    return token_ratio_after(ratio->starting_ratio, ratio->set_ratio, step - ratio->set_step);
}

static double charged_tokens(const TokenRatio *ratio, const KvsimJob *job)
{
    return MIN(output_cap_tokens(ratio->engine, job) - job->generated_tokens,
               TOKEN_RATIO_CLIP_TOKENS);
}

/* Those admitted for the same step are still charged in full. */
static double batch_charge_tokens(const TokenRatio *ratio, int64_t step)
{
    KvsimHost *host = ratio->host;
    const double share = ratio_at(ratio, step);
    double tokens = 0;
    for (const KvsimJob *job = host->running_before(host, NULL); job != NULL;
         job = host->running_before(host, job)) {
        const TokenRatioNotes *notes = host->notes(host, job);
        tokens += notes->admitted_step == step
                      ? charged_tokens(ratio, job) + ratio->engine->block_size
                      : charged_tokens(ratio, job) * share;
    }
    return tokens;
}

static KvsimVerdict admit(void *state, const KvsimJob *job, const KvsimOffer *offer)
{
    TokenRatio *ratio = state;
    const KvsimState replica = ratio->host->state(ratio->host);
    const int64_t free_blocks = offer->available_blocks - offer->needed_blocks - 1;
    const double room = (double)(free_blocks * replica.block_size) - charged_tokens(ratio, job);
    const bool ample =
        room > (double)replica.running * (TOKEN_RATIO_CLIP_TOKENS + replica.block_size);
    ratio->full = replica.running > 0 &&
                  (ratio->full || (!ample && room <= batch_charge_tokens(ratio, replica.steps)));
    return (KvsimVerdict){.action = ratio->full ? KVSIM_HOLD : KVSIM_START};
}

static double ratio_after_preemption(const TokenRatio *ratio)
{
    KvsimHost *host = ratio->host;
    double generated = 0, allowed = 1;
    for (const KvsimJob *job = host->running_before(host, NULL); job != NULL;
         job = host->running_before(host, job)) {
        generated += job->generated_tokens + TOKEN_RATIO_RETRACTION_TOKENS;
        allowed += output_cap_tokens(ratio->engine, job);
    }
    return MIN(generated / allowed, 1);
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    TokenRatio *ratio = state;
    const KvsimState replica = ratio->host->state(ratio->host);
    if (event == KVSIM_EVENT_ADMITTED) {
        ((TokenRatioNotes *)ratio->host->notes(ratio->host, job))->admitted_step = replica.steps;
    } else if (event == KVSIM_EVENT_PREEMPTED) {
        ratio->set_ratio = ratio_after_preemption(ratio);
        ratio->set_step = replica.steps;
        ratio->full = false;
    } else if (event == KVSIM_EVENT_ARRIVED && replica.running == 0 && replica.waiting == 1) {
        ratio->set_ratio = ratio->starting_ratio;
        ratio->set_step = replica.steps;
    } else if (event == KVSIM_EVENT_FINISHED || event == KVSIM_EVENT_LEFT) {
        ratio->full = false;
    }
}

static void *create(KvsimHost *host)
{
    TokenRatio *ratio = host->allocate(host, 1, sizeof(TokenRatio));
    const double conservativeness = host->parameter(host, "schedule_conservativeness");
    ratio->host = host;
    ratio->engine = &host->state(host).config->engine;
    ratio->starting_ratio = token_ratio_start(conservativeness);
    return ratio;
}

const KvsimPart allocation_token_ratio = {
    .name = "token-ratio",
    .summary = "SGLang: leave room for a falling share of the output that is still allowed",
    .decision = KVSIM_ALLOCATION,
    .parameters = (const KvsimParameter[]){{"schedule_conservativeness", 1, 0, 100, false, NULL,
                                            "scales the share, which starts at 0.7"},
                                           {0}},
    .job_bytes = sizeof(TokenRatioNotes),
    .create = create,
    .notify = notify,
    .allocation = &(const KvsimAllocation){.admit = admit},
};
