/* Starts a request only if the batch's projected peak of blocks fits. The components that it draws
 * on are in sim/policies/forecast/. */
#include "sim/policies/forecast/admission.h"
#include "sim/policies/forecast/backfill.h"
#include "sim/policies/forecast/cohorts.h"
#include "sim/policies/forecast/demand.h"
#include "sim/policies/forecast/feedback.h"
#include "sim/policies/forecast/pacing.h"
#include "sim/policies/forecast/projection.h"
#include "sim/policies/forecast/working_set.h"

/* While more than this share of the pool is withheld, the head does not wait for a request to end:
 * it is looked at again, this many times in the life of a request. */
#define WORTH_A_TIMER_SHARE 0.1
#define LOOKS_PER_RESIDENCE 16

typedef struct {
    KvsimHost *host;
    Projection *projection;
    const Lengths *lengths;
    const DemandForecast *demand;
    Feedback *feedback;
    Cohorts *cohorts;
    Backfill *backfill;
    Pacing *pacing;
    const Admission *admission;
    WorkingSet *working_set;
    bool projects;
    int64_t worth_a_timer_blocks, cold_room_blocks;
    Urgency urgency;
    int64_t last_start_ns;
    const KvsimJob *passer; /* chosen to pass the head, in this pass over the queue */
    int32_t held_passed;    /* held requests that this pass has gone by */
} Forecaster;

static KvsimVerdict arrive(void *state, const KvsimJob *job)
{
    Forecaster *forecaster = state;
    urgency_add(&forecaster->urgency, job);
    const KvsimVerdict verdict = admission_decide(forecaster->admission, &forecaster->urgency, job);
    if (verdict.action != KVSIM_REFUSE) {
        working_set_arrive(forecaster->working_set, job,
                           job->priority < forecaster->urgency.recent.lowest);
    }
    return verdict;
}

/* A mere guess at lengths is no reason to keep a request out of a pool that is mostly empty. */
static bool is_cold_and_roomy(const Forecaster *forecaster, const KvsimJob *job, int64_t room)
{
    return room >= forecaster->cold_room_blocks && job->max_tokens == 0 &&
           lengths_are_guessed(forecaster->lengths);
}

static bool peak_fits(Forecaster *forecaster, const KvsimJob *job, const KvsimOffer *offer)
{
    Projection *projection = forecaster->projection;
    const int64_t room = offer->available_blocks - offer->needed_blocks -
                         cohorts_set_aside_blocks(forecaster->cohorts, &forecaster->urgency, job);
    if (!offer->fits || room < 0) {
        return false;
    }
    return !forecaster->projects || room >= projection_max_growth_blocks(projection) ||
           is_cold_and_roomy(forecaster, job, room) || pacing_is_active(forecaster->pacing) ||
           room >= projection_growth_blocks(projection, job, offer->needed_blocks,
                                            feedback_caution(forecaster->feedback));
}

static KvsimVerdict start(const Forecaster *forecaster, const KvsimJob *job)
{
    return (KvsimVerdict){.action = KVSIM_START,
                          .total_blocks = cohorts_starting_blocks(forecaster->cohorts, job)};
}

/* Looks grow rarer as the wait goes on, so a long one costs few. */
static void look_again_soon(const Forecaster *forecaster)
{
    KvsimHost *host = forecaster->host;
    const int64_t now_ns = host->now_ns(host);
    const double residence_s = demand_residence_s(forecaster->demand);
    if (residence_s > 0) {
        const int64_t span_ns =
            MAX(s_to_ns(MIN(residence_s, 1e9)), now_ns - forecaster->last_start_ns);
        host->wake_at(host, now_ns + span_ns / LOOKS_PER_RESIDENCE);
    }
}

static KvsimVerdict admit_head(Forecaster *forecaster, const KvsimJob *job, const KvsimOffer *offer)
{
    const bool is_idle = forecaster->host->state(forecaster->host).running == 0;
    if (peak_fits(forecaster, job, offer) || is_idle) {
        feedback_withholding(forecaster->feedback, 0);
        return is_idle || pacing_allows(forecaster->pacing, job)
                   ? start(forecaster, job)
                   : (KvsimVerdict){.action = KVSIM_HOLD};
    }
    pacing_note_shortage(forecaster->pacing);
    feedback_withholding(forecaster->feedback, offer->fits ? offer->available_blocks : 0);
    if (offer->available_blocks - offer->needed_blocks > forecaster->worth_a_timer_blocks) {
        look_again_soon(forecaster);
    }
    forecaster->passer = cohorts_yield_to(forecaster->cohorts, job)
                             ? NULL
                             : backfill_choose(forecaster->backfill, job, offer);
    return (KvsimVerdict){.action = forecaster->passer != NULL ? KVSIM_PASS_OVER : KVSIM_HOLD};
}

static KvsimVerdict admit_behind_head(Forecaster *forecaster, const KvsimJob *job,
                                      const KvsimOffer *offer)
{
    if (job != forecaster->passer) {
        return (KvsimVerdict){.action = forecaster->passer != NULL ? KVSIM_PASS_OVER : KVSIM_HOLD};
    }
    forecaster->passer = NULL;
    if (!peak_fits(forecaster, job, offer)) {
        return (KvsimVerdict){.action = KVSIM_HOLD};
    }
    backfill_passed(forecaster->backfill);
    return start(forecaster, job);
}

static KvsimVerdict pass_held(Forecaster *forecaster)
{
    const int64_t waiting = forecaster->host->state(forecaster->host).waiting;
    forecaster->held_passed++;
    feedback_withholding(forecaster->feedback, 0);
    return (KvsimVerdict){.action = waiting > working_set_held_count(forecaster->working_set)
                                        ? KVSIM_PASS_OVER
                                        : KVSIM_HOLD};
}

static KvsimVerdict admit(void *state, const KvsimJob *job, const KvsimOffer *offer)
{
    Forecaster *forecaster = state;
    projection_note_offer(forecaster->projection, job, offer);
    forecaster->held_passed = MIN(forecaster->held_passed, offer->passed_over);
    if (working_set_holds(forecaster->working_set, job)) {
        return pass_held(forecaster);
    }
    return offer->passed_over == forecaster->held_passed
               ? admit_head(forecaster, job, offer)
               : admit_behind_head(forecaster, job, offer);
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    (void)job;
    Forecaster *forecaster = state;
    if (event == KVSIM_EVENT_TIMER) {
        projection_expire(forecaster->projection);
    } else if (event == KVSIM_EVENT_ADMITTED) {
        forecaster->last_start_ns = forecaster->host->now_ns(forecaster->host);
    }
}

static void *create(KvsimHost *host)
{
    Forecaster *forecaster = host->allocate(host, 1, sizeof(Forecaster));
    const double pool_blocks = (double)host->state(host).total_blocks;
    *forecaster = (Forecaster){
        .host = host,
        .projection = host->state_of(host, &common_projection),
        .lengths = host->state_of(host, &common_lengths),
        .demand = host->state_of(host, &common_demand),
        .feedback = host->state_of(host, &common_feedback),
        .cohorts = host->state_of(host, &common_cohorts),
        .backfill = host->state_of(host, &common_backfill),
        .pacing = host->state_of(host, &common_pacing),
        .admission = host->state_of(host, &common_admission),
        .working_set = host->state_of(host, &common_working_set),
        .projects = host->parameter(host, "projection") != 0,
        .worth_a_timer_blocks = (int64_t)(WORTH_A_TIMER_SHARE * pool_blocks),
        .cold_room_blocks = (int64_t)((1 - host->parameter(host, "cold_share")) * pool_blocks),
    };
    return forecaster;
}

const KvsimPart allocation_forecast = {
    .name = "forecast",
    .summary = "start a request only if the batch's projected peak of blocks fits",
    .decision = KVSIM_ALLOCATION,
    .parameters =
        (const KvsimParameter[]){
            {"projection", 1, 0, 0, true, "off|on", "off starts whatever fits now"},
            {"cold_share", 0.5, 0, 1, false, NULL,
             "until a request has finished, this share of the pool is filled without projecting"},
            {0}},
    .uses =
        (const KvsimPart *const[]){&common_lengths, &common_projection, &common_demand,
                                   &common_feedback, &common_cohorts, &common_backfill,
                                   &common_pacing, &common_admission, &common_working_set, NULL},
    .create = create,
    .notify = notify,
    .allocation = &(const KvsimAllocation){.arrive = arrive, .admit = admit},
};
