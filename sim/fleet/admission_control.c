#include <math.h>

#include "sim/fleet/fleet.h"

/* Forgives the rounding in a limit's share and in the bucket's refills. */
#define ROUNDING 1e-9

void admission_init(AdmissionControl *admission, const KvsimFrontDoor *config)
{
    *admission = (AdmissionControl){
        .config = config,
        .has_limits = config->max_concurrency > 0 || config->max_queued_requests > 0 ||
                      config->bucket_per_s > 0 || config->watermarks.low_blocks > 0,
        .bucket = config->bucket_size,
    };
}

/* 0 for the most urgent class seen so far, 1 for the least, and even steps between. */
static double expendability(AdmissionControl *admission, const Request *request)
{
    const int32_t priority = request->job.view.priority;
    int32_t more_urgent = 0;
    int32_t others = 0;
    for (int32_t i = 0; i < admission->priority_count; i++) {
        more_urgent += admission->priorities[i] < priority;
        others += admission->priorities[i] != priority;
    }
    if (others == admission->priority_count && others < MAX_PRIORITY_CLASSES) {
        admission->priorities[admission->priority_count++] = priority;
    }
    return share_of(more_urgent, others);
}

static bool is_full(int64_t count, int64_t limit, double denied_share)
{
    return limit > 0 && (double)count >= (double)limit * (1 - denied_share) - ROUNDING;
}

static double bucket_cost(const AdmissionControl *admission, const Request *request)
{
    return admission->config->bucket_counts_tokens ? request->job.view.prompt_tokens : 1;
}

/* How long until the bucket could pay. A request too large for it passes when it is full, and
 * leaves it in debt. */
static int64_t bucket_wait_ns(AdmissionControl *admission, int64_t now_ns, double cost,
                              double denied_share)
{
    const KvsimFrontDoor *config = admission->config;
    const double refill = ns_to_s(now_ns - admission->bucket_ns) * config->bucket_per_s;
    admission->bucket = MIN(admission->bucket + refill, config->bucket_size);
    admission->bucket_ns = now_ns;
    const double needed = MIN(cost + denied_share * config->bucket_size, config->bucket_size);
    if (admission->bucket >= needed * (1 - ROUNDING)) {
        return 0;
    }
    const double wait_ns =
        ceil((needed - admission->bucket) / config->bucket_per_s * (double)NS_PER_S);
    return (int64_t)MIN(wait_ns, (double)KVSIM_MAX_TIME_NS);
}

static bool refused(Refusal *refusal, KvsimRefusal cause, int64_t back_off_ns)
{
    *refusal = (Refusal){cause, back_off_ns};
    return true;
}

bool admission_fleet_refuses(Fleet *fleet, const Request *request, Refusal *refusal)
{
    AdmissionControl *admission = &fleet->admission;
    const double denied_share =
        admission->config->priority_reserve * expendability(admission, request);
    if (is_full(fleet->in_flight + fleet->displaced, admission->config->max_concurrency,
                denied_share)) {
        return refused(refusal, KVSIM_REFUSED_CONCURRENCY, 0);
    }
    if (admission->config->bucket_per_s == 0) {
        return false;
    }
    const int64_t wait_ns =
        bucket_wait_ns(admission, fleet_now(fleet), bucket_cost(admission, request), denied_share);
    return wait_ns > 0 && refused(refusal, KVSIM_REFUSED_RATE, wait_ns);
}

bool admission_replica_refuses(Fleet *fleet, const Request *request, Member *member,
                               const Member *prefiller, Refusal *refusal)
{
    AdmissionControl *admission = &fleet->admission;
    const double expendable = expendability(admission, request);
    const Pressure pressure = watermarks_pressure(fleet, member);
    if (pressure.level == PRESSURE_EMERGENCY) {
        return refused(refusal, KVSIM_REFUSED_EMERGENCY, 0);
    }
    if (pressure.level == PRESSURE_LOW_WATER &&
        is_full(member->in_flight, pressure.max_in_flight, expendable)) {
        return refused(refusal, KVSIM_REFUSED_LOW_WATER, 0);
    }
    const int64_t waiting =
        MAX(member->replica->waiting, prefiller != NULL ? prefiller->replica->waiting : 0);
    if (is_full(waiting, admission->config->max_queued_requests,
                admission->config->priority_reserve * expendable)) {
        return refused(refusal, KVSIM_REFUSED_QUEUE, 0);
    }
    admission->bucket -= bucket_cost(admission, request);
    return false;
}

static bool has_limits(const Fleet *fleet)
{
    return fleet->admission.has_limits;
}

const FleetFeature feature_admission_control = {.is_on = has_limits};
