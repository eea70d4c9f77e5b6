#include "sim/metrics/overload.h"

#include "sim/base/numbers.h"
#include "sim/metrics/handoff_times.h"

/* A phase is overloaded if queue delay grows this fast and this many still wait at its last
 * arrival: a queue that merely fluctuates does neither. */
#define OVERLOAD_GROWTH 0.02
#define OVERLOAD_BACKLOG_SHARE 0.01
#define OVERLOAD_BACKLOG_REQUESTS 10

/* So few arrivals after the longest wait is over do not show that the fleet kept up. */
#define STRAGGLER_SHARE 0.01

/* A phase with less of the requests is one burst of many, which the fleet has time to work off. */
#define MAJOR_PHASE_SHARE 0.2

void load_phases_start(Arena *arena, LoadPhases *phases, int64_t start_ns)
{
    if (phases->each.count == 1) {
        phases->whole = phases->each.items[0];
    }
    VECTOR_PUSH(arena, &phases->each, (LoadPhase){.start_ns = start_ns});
}

void load_phases_stop(LoadPhases *phases, int64_t backlog)
{
    phases->each.items[phases->each.count - 1].backlog = backlog;
    phases->whole.backlog = backlog;
}

static void add_to_trend(DelayTrend *trend, double arrival_s, double delay_s)
{
    trend->count++;
    trend->arrival += arrival_s;
    trend->delay += delay_s;
    trend->arrival_squared += arrival_s * arrival_s;
    trend->product += arrival_s * delay_s;
}

static inline void add_to_phase(LoadPhase *phase, const KvsimOutcome *outcome)
{
    const int64_t queue_ns =
        outcome->scheduled_ns - outcome->arrival_ns + wait_after_prefill_ns(outcome);
    const double arrival_s = (double)(outcome->arrival_ns - phase->start_ns) * 1e-9;
    add_to_trend(&phase->trend, arrival_s, (double)queue_ns * 1e-9);
    if (queue_ns > phase->longest_wait_ns) {
        phase->longest_wait_ns = queue_ns;
        phase->longest_waiter_end_ns = outcome->finish_ns;
        phase->early_trend = phase->trend;
    } else if (outcome->arrival_ns <= phase->longest_waiter_end_ns) {
        add_to_trend(&phase->early_trend, arrival_s, (double)queue_ns * 1e-9);
    }
}

void load_phases_add(LoadPhases *phases, const KvsimOutcome *outcome)
{
    LoadPhase *phase = &phases->each.items[phases->each.count - 1];
    while (phase > phases->each.items && phase->start_ns > outcome->arrival_ns) {
        phase--;
    }
    add_to_phase(phase, outcome);
    if (phases->each.count > 1) {
        add_to_phase(&phases->whole, outcome);
    }
}

static bool is_overloaded(const LoadPhase *phase, const KvsimResult *result, double *growth)
{
    const double stragglers = phase->trend.count - phase->early_trend.count;
    const bool straggles = stragglers > 0 && stragglers <= STRAGGLER_SHARE * phase->trend.count;
    const DelayTrend *trend = straggles ? &phase->early_trend : &phase->trend;
    const int64_t backlog =
        straggles ? result->peak_waiting * result->replica_count : phase->backlog;
    const double spread = trend->count * trend->arrival_squared - trend->arrival * trend->arrival;
    *growth = share_of(trend->count * trend->product - trend->arrival * trend->delay, spread);
    const bool one_burst_queued =
        !straggles && spread <= 0 && result->tail_queue_s > result->tail_prefill_s;
    return (*growth > OVERLOAD_GROWTH || one_burst_queued) &&
           backlog >= OVERLOAD_BACKLOG_REQUESTS &&
           (double)backlog >= OVERLOAD_BACKLOG_SHARE * (double)result->requests.offered;
}

/* The growth is that of the whole load, unless only one of its phases is overloaded. */
void load_phases_judge(const LoadPhases *phases, KvsimResult *result)
{
    const size_t count = phases->each.count;
    result->overloaded = is_overloaded(count == 1 ? phases->each.items : &phases->whole, result,
                                       &result->queue_growth);
    for (size_t i = 0; i < count && !result->overloaded; i++) {
        const LoadPhase *phase = &phases->each.items[i];
        double growth = 0;
        if (phase->trend.count >= MAJOR_PHASE_SHARE * (double)result->requests.completed &&
            is_overloaded(phase, result, &growth)) {
            result->overloaded = true;
            result->queue_growth = growth;
        }
    }
}
