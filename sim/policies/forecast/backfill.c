#include "sim/policies/forecast/backfill.h"

#include "sim/policies/forecast/cohorts.h"
#include "sim/policies/forecast/feedback.h"
#include "sim/policies/forecast/projection.h"
#include "sim/policies/output_cap.h"

/* The chance of outlasting the head's wait that still counts as "will have ended". */
#define NEGLIGIBLE_CHANCE 0.05

struct Backfill {
    KvsimHost *host;
    const KvsimEngine *engine;
    Projection *projection;
    const Feedback *feedback;
    const Cohorts *cohorts;
    int32_t depth, max_passes;
    int32_t *head_passes; /* the note on the head that was last asked about */
};

static bool is_harmless(Backfill *backfill, const KvsimJob *job, int64_t blocks,
                        const KvsimOffer *head)
{
    Projection *projection = backfill->projection;
    const int64_t growth =
        projection_growth_blocks(projection, job, blocks, feedback_caution(backfill->feedback));
    if (blocks + growth > head->available_blocks) {
        return false;
    }
    const int64_t lacking = head->needed_blocks - head->available_blocks;
    return lacking + blocks + growth <= projection_min_release_blocks(projection) ||
           projection_chance_to_outlast(projection, job, lacking) <= NEGLIGIBLE_CHANCE;
}

const KvsimJob *backfill_choose(Backfill *backfill, const KvsimJob *head, const KvsimOffer *offer)
{
    KvsimHost *host = backfill->host;
    backfill->head_passes = host->notes(host, head);
    if (*backfill->head_passes >= backfill->max_passes) {
        return NULL;
    }
    const int64_t free_tokens =
        (offer->available_blocks - head->reserved_blocks) * backfill->engine->block_size;
    const KvsimJob *job = head;
    for (int32_t place = 0; place < backfill->depth; place++) {
        job = host->waiting_after(host, job);
        if (job == NULL) {
            break;
        }
        if (known_tokens(job) < free_tokens && cohorts_is_small(backfill->cohorts, job) &&
            is_harmless(backfill, job, blocks_holding(backfill->host, known_tokens(job)), offer)) {
            return job;
        }
    }
    return NULL;
}

void backfill_passed(Backfill *backfill)
{
    ++*backfill->head_passes;
}

static void *create(KvsimHost *host)
{
    Backfill *backfill = host->allocate(host, 1, sizeof(Backfill));
    backfill->host = host;
    backfill->engine = &host->state(host).config->engine;
    backfill->projection = host->state_of(host, &common_projection);
    backfill->feedback = host->state_of(host, &common_feedback);
    backfill->cohorts = host->state_of(host, &common_cohorts);
    backfill->depth = (int32_t)host->parameter(host, "backfill_depth");
    if (host->parameter(host, "backfill") != 0) {
        backfill->max_passes = (int32_t)host->parameter(host, "most_passes");
    }
    return backfill;
}

const KvsimPart common_backfill = {
    .name = "backfill",
    .summary = "lets a small request pass a blocked head that it will not delay",
    .decision = KVSIM_COMMON,
    .parameters =
        (const KvsimParameter[]){
            {"backfill", 1, 0, 0, true, "off|on", "off lets nobody pass"},
            {"backfill_depth", 8, 1, KVSIM_QUEUE_WINDOW - 1, true, NULL,
             "how far behind the head a small request may come from"},
            {"most_passes", 16, 1, 1e6, true, NULL, "how many requests may pass one head"},
            {0}},
    .uses = (const KvsimPart *const[]){&common_projection, &common_feedback, &common_cohorts, NULL},
    .job_bytes = sizeof(int32_t),
    .create = create,
};
