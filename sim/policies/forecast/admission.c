#include "sim/policies/forecast/admission.h"

#include "sim/policies/forecast/demand.h"

#define MAX_BACK_OFF_S 60.0

struct Admission {
    KvsimHost *host;
    const DemandForecast *demand;
    double allowed_wait_s; /* 0 is no limit */
    double max_waiting;    /* likewise */
    double low_priority_pressure, min_back_off_s;
};

/* Until a request has finished, the head's wait so far is all that there is to go by. */
static double expected_wait_s(const Admission *admission, double excess_blocks)
{
    const double blocks_per_s = demand_full_release_blocks_per_s(admission->demand);
    if (blocks_per_s > 0) {
        return excess_blocks / blocks_per_s;
    }
    KvsimHost *host = admission->host;
    const KvsimJob *head = host->waiting_after(host, NULL);
    return head != NULL ? ns_to_s(host->now_ns(host) - head->arrival_ns) : 0;
}

KvsimVerdict admission_decide(const Admission *admission, const Urgency *urgency,
                              const KvsimJob *job)
{
    const KvsimVerdict accept = {.action = KVSIM_START};
    if (admission->allowed_wait_s == 0 && admission->max_waiting == 0) {
        return accept;
    }
    const double excess_blocks = demand_excess_blocks(admission->demand);
    const int64_t waiting = admission->host->state(admission->host).waiting;
    if (excess_blocks <= 0 || waiting == 0) {
        return accept;
    }
    const double wait_s = expected_wait_s(admission, excess_blocks);
    const double pressure = MAX(share_of(wait_s, admission->allowed_wait_s),
                                share_of((double)waiting, admission->max_waiting));
    const double lowness = urgency_lowness(urgency, job);
    const double bearable = 1 - lowness * (1 - admission->low_priority_pressure);
    if (pressure < bearable) {
        return accept;
    }
    const double back_off_s = MIN(MAX(wait_s, admission->min_back_off_s), MAX_BACK_OFF_S);
    return (KvsimVerdict){.action = KVSIM_REFUSE, .back_off_ns = s_to_ns(back_off_s)};
}

/* A limit on the time for each token says nothing about waiting. */
static double allowed_wait_s(const KvsimSlo *slo)
{
    const int64_t limits_ns[] = {slo->queue_delay_ns, slo->ttft_ns, slo->latency_ns};
    int64_t min_ns = 0;
    for (size_t i = 0; i < COUNT_OF(limits_ns); i++) {
        if (limits_ns[i] > 0 && (min_ns == 0 || limits_ns[i] < min_ns)) {
            min_ns = limits_ns[i];
        }
    }
    return ns_to_s(min_ns);
}

static void *create(KvsimHost *host)
{
    Admission *admission = host->allocate(host, 1, sizeof(Admission));
    const KvsimConfig *config = host->state(host).config;
    admission->host = host;
    admission->demand = host->state_of(host, &common_demand);
    if (host->parameter(host, "admission") != 0) {
        admission->allowed_wait_s = allowed_wait_s(&config->slo);
        admission->max_waiting = (double)config->fleet.door.max_queued_requests;
    }
    admission->low_priority_pressure = host->parameter(host, "low_priority_pressure");
    admission->min_back_off_s = host->parameter(host, "back_off_s");
    return admission;
}

const KvsimPart common_admission = {
    .name = "admission",
    .summary = "with an SLO or a queue limit, refuses low priority first before the pool overflows",
    .decision = KVSIM_COMMON,
    .parameters =
        (const KvsimParameter[]){
            {"admission", 1, 0, 0, true, "off|on", "off refuses nothing"},
            {"low_priority_pressure", 0.5, 0, 1, false, NULL,
             "the share of the allowed wait, or of the queue limit, that refuses the lowest "
             "priority"},
            {"back_off_s", 0, 0, MAX_BACK_OFF_S, false, NULL,
             "the least that a refused client is told to wait; more if the queue needs it"},
            {0}},
    .uses = (const KvsimPart *const[]){&common_demand, NULL},
    .create = create,
};
