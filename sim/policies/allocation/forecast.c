/* Starts a request only if the batch's projected peak of blocks fits. */
#include "sim/policies/forecast/projection.h"

typedef struct {
    Projection *projection;
    double caution;
} Forecaster;

static void *create(KvsimHost *host)
{
    Forecaster *forecaster = host->allocate(host, 1, sizeof(Forecaster));
    forecaster->projection = host->state_of(host, &common_projection);
    forecaster->caution = host->parameter(host, "caution");
    return forecaster;
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    Forecaster *forecaster = state;
    if (event == KVSIM_EVENT_ADMITTED) {
        projection_started(forecaster->projection, job);
    } else if (event == KVSIM_EVENT_FINISHED || event == KVSIM_EVENT_PREEMPTED ||
               event == KVSIM_EVENT_LEFT) {
        projection_stopped(forecaster->projection, job);
    }
}

static KvsimVerdict admit(void *state, const KvsimJob *job, const KvsimOffer *offer)
{
    Forecaster *forecaster = state;
    Projection *projection = forecaster->projection;
    const int64_t room = offer->available_blocks - offer->needed_blocks;
    const bool fits =
        offer->fits && (room >= projection_most_growth_blocks(projection) ||
                        room >= projection_growth_blocks(projection, job, offer->needed_blocks,
                                                         forecaster->caution));
    return (KvsimVerdict){.action = fits ? KVSIM_START : KVSIM_HOLD};
}

const KvsimPart allocation_forecast = {
    .name = "forecast",
    .summary = "start a request only if the batch's projected peak of blocks fits",
    .decision = KVSIM_ALLOCATION,
    .parameters = (const KvsimParameter[]){{"caution", 1.5, 0, 10, false, NULL,
                                            "standard deviations of safety in the projected peak"},
                                           {0}},
    .uses = (const KvsimPart *const[]){&common_projection, NULL},
    .create = create,
    .notify = notify,
    .allocation = &(const KvsimAllocation){.admit = admit},
};
