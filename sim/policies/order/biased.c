/* First come, first served, with bounded handicaps: for each step of lower priority, for the blocks
 * that a request needs while they are short, and in a burst for holding them long. A handicap
 * counts as arriving later, so nobody starves. Preempted requests go first, and those that
 * working-set admission holds go last. Under priority scheduling, priority is strict, as in vLLM.
 */
#include "sim/policies/forecast/demand.h"
#include "sim/policies/forecast/lengths.h"
#include "sim/policies/forecast/working_set.h"
#include "sim/policies/output_cap.h"

/* Keeps any rank within 64 bits. */
#define MAX_BIAS_S 1e9
#define REMEMBERED_ARRIVALS 32

typedef struct {
    KvsimHost *host;
    const KvsimEngine *engine;
    const DemandForecast *demand;
    const Lengths *lengths;
    const WorkingSet *working_set;
    double priority_bias_s, burst_bias_s, size_bias;
    double usual_slowness, arrivals; /* a recent mean, and the count that it is over */
} Biased;

/* From 0 to 1, and a half for a request that runs for as many steps as the mean one. */
static double slowness(const Biased *biased, const KvsimJob *job)
{
    const double steps = (double)job->prompt_tokens / biased->engine->max_num_batched_tokens +
                         lengths_expected_tokens(biased->lengths, job);
    return steps / (steps + lengths_expected_tokens(biased->lengths, NULL));
}

/* While the queue does not fit, a request counts as arriving when a full pool would have given back
 * the blocks that it needs, as in fair queueing. Few long prompts then delay fewer short ones. */
static double size_handicap_s(const Biased *biased, const KvsimJob *job)
{
    const KvsimState state = biased->host->state(biased->host);
    const int64_t blocks = blocks_holding(biased->host, job->prompt_tokens);
    return state.waiting_blocks + blocks > state.free_blocks
               ? biased->size_bias *
                     share_of((double)blocks, demand_full_release_blocks_per_s(biased->demand))
               : 0;
}

static int64_t rank(void *state, const KvsimJob *job)
{
    const Biased *biased = state;
    const bool held = working_set_holds(biased->working_set, job);
    if (biased->engine->priority_scheduling) {
        return 2 * (int64_t)job->priority + held;
    }
    if (job->preemptions > 0) {
        return INT64_MIN / 2 + job->priority;
    }
    double bias_s = job->priority * biased->priority_bias_s;
    bias_s += held ? 0 : size_handicap_s(biased, job);
    if (!held && biased->burst_bias_s > 0 && demand_is_burst(biased->demand)) {
        /* A handicap for the usual request too would let whoever follows a burst pass its tail. */
        bias_s += biased->burst_bias_s * MAX(slowness(biased, job) - biased->usual_slowness, 0);
    }
    const int64_t time_ns =
        held ? working_set_queue_time_ns(biased->working_set, job) : job->arrival_ns;
    return time_ns + s_to_ns(MIN(MAX(bias_s, -MAX_BIAS_S), MAX_BIAS_S));
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    Biased *biased = state;
    if (event == KVSIM_EVENT_ARRIVED) {
        biased->arrivals = MIN(biased->arrivals + 1, REMEMBERED_ARRIVALS);
        biased->usual_slowness +=
            (slowness(biased, job) - biased->usual_slowness) / biased->arrivals;
    }
}

static void *create(KvsimHost *host)
{
    Biased *biased = host->allocate(host, 1, sizeof(Biased));
    *biased = (Biased){
        .host = host,
        .engine = &host->state(host).config->engine,
        .demand = host->state_of(host, &common_demand),
        .lengths = host->state_of(host, &common_lengths),
        .working_set = host->state_of(host, &common_working_set),
        .priority_bias_s = host->parameter(host, "priority_bias_s"),
        .size_bias = host->parameter(host, "size_bias"),
        .burst_bias_s = host->parameter(host, "burst_bias_s"),
    };
    return biased;
}

const KvsimPart order_biased = {
    .name = "biased",
    .summary =
        "in order of arrival, with a bias to high priority and, in a burst, to short requests",
    .decision = KVSIM_ORDER,
    .parameters =
        (const KvsimParameter[]){
            {"priority_bias_s", 5, 0, 1e6, false, NULL,
             "each step of lower priority counts as arriving this much later"},
            {"burst_bias_s", 1, 0, 1e6, false, NULL,
             "in a burst, a slow request counts as arriving up to this much later; 0 is off"},
            {"size_bias", 2, 0, 1000, false, NULL,
             "while blocks are short, a request counts as arriving later by this many times what "
             "it takes to free its blocks; 0 is off"},
            {0}},
    .uses = (const KvsimPart *const[]){&common_demand, &common_lengths, &common_working_set, NULL},
    .create = create,
    .notify = notify,
    .order = &(const KvsimOrder){.rank = rank},
};
