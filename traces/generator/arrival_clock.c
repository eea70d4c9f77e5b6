/* Turns arrivals into times. The rate is cut into pieces over which it is a straight line, so that
 * the time at which its integral reaches a value is the root of a quadratic. */
#include <gsl/gsl_randist.h>
#include <math.h>

#include "sim/base/numbers.h"
#include "traces/generator/arrivals.h"

enum {
    PIECES_PER_CYCLE = 256, /* within 0.01% of the cosine */
    /* A shape that changes far more often than requests arrive would take for ever to walk. */
    FREE_PIECES = 2000000,
    PIECES_PER_ARRIVAL = 1000
};

/* Rounding must not decide whether an arrival that falls on the very end of a piece is in it. */
#define EDGE_ARRIVALS 1e-9

typedef struct {
    double start_s, end_s;
    double start_rate_per_s, slope_per_s2;
    double arrivals; /* the rate's integral over it */
} RateSpan;

struct ArrivalClock {
    const Arrivals *arrivals;
    gsl_rng *random;
    double end_s;

    RateSpan piece;
    double progress; /* the integral from the piece's start to the next arrival */
    size_t ramp_passed;
    bool on;
    double spell_end_s;
    int64_t pieces_left;
    bool started;
    double next_s; /* the process's next arrival; infinite after its last */

    int64_t *burst_sent; /* by each burst of a known size */
    size_t next_burst;
    double next_burst_s;
};

/* ---- The rate ---- */

static double ramp_factor(const ArrivalClock *clock, double time_s)
{
    const Arrivals *arrivals = clock->arrivals;
    if (arrivals->ramp_count == 0) {
        return 1;
    }
    if (clock->ramp_passed == 0) {
        return arrivals->ramp[0].factor;
    }
    const RampPoint *last = &arrivals->ramp[clock->ramp_passed - 1];
    if (clock->ramp_passed == arrivals->ramp_count) {
        return last->factor;
    }
    const double share = (time_s - last->at_s) / (last[1].at_s - last->at_s);
    return last->factor + (last[1].factor - last->factor) * share;
}

static double cycle_factor(const Arrivals *arrivals, double time_s)
{
    if (arrivals->cycle_period_s == 0) {
        return 1;
    }
    const double phase = 2 * M_PI * (time_s - arrivals->cycle_peak_s) / arrivals->cycle_period_s;
    return 1 + arrivals->cycle_amplitude * cos(phase);
}

/* Each of these gives a factor that holds from the piece's start, and ends the piece where that
 * factor changes. */

static double burst_factor(const Burst *burst, RateSpan *piece)
{
    double begin_s = burst->at_s;
    if (burst->every_s > 0 && piece->start_s > begin_s) {
        const double rounds = floor((piece->start_s - begin_s) / burst->every_s);
        begin_s = burst->at_s + rounds * burst->every_s;
        if (begin_s + burst->duration_s <= piece->start_s) {
            begin_s = burst->at_s + (rounds + 1) * burst->every_s;
        }
    }
    const bool inside = begin_s <= piece->start_s;
    const double edge_s = inside ? begin_s + burst->duration_s : begin_s;
    if (edge_s <= piece->start_s) {
        return 1;
    }
    piece->end_s = MIN(piece->end_s, edge_s);
    return inside ? burst->factor : 1;
}

static double spell_factor(ArrivalClock *clock, RateSpan *piece)
{
    const Arrivals *arrivals = clock->arrivals;
    if (arrivals->process != ARRIVALS_ON_OFF) {
        return 1;
    }
    while (clock->spell_end_s <= piece->start_s) {
        clock->on = !clock->on;
        clock->spell_end_s +=
            gsl_ran_exponential(clock->random, clock->on ? arrivals->on_s : arrivals->off_s);
    }
    piece->end_s = MIN(piece->end_s, clock->spell_end_s);
    return clock->on ? (arrivals->on_s + arrivals->off_s) / arrivals->on_s : 0;
}

static void start_piece(ArrivalClock *clock, double start_s)
{
    const Arrivals *arrivals = clock->arrivals;
    RateSpan piece = {.start_s = start_s, .end_s = MIN(clock->end_s, LONGEST_WORKLOAD_S)};
    while (clock->ramp_passed < arrivals->ramp_count &&
           arrivals->ramp[clock->ramp_passed].at_s <= start_s) {
        clock->ramp_passed++;
    }
    if (clock->ramp_passed < arrivals->ramp_count) {
        piece.end_s = MIN(piece.end_s, arrivals->ramp[clock->ramp_passed].at_s);
    }
    if (arrivals->cycle_period_s > 0) {
        piece.end_s = MIN(piece.end_s, start_s + arrivals->cycle_period_s / PIECES_PER_CYCLE);
    }
    double level_per_s = arrivals->rate_per_s * spell_factor(clock, &piece);
    for (size_t i = 0; i < arrivals->burst_count; i++) {
        if (arrivals->bursts[i].requests == 0) {
            const double factor = burst_factor(&arrivals->bursts[i], &piece);
            level_per_s = MIN(level_per_s * factor, HIGHEST_RATE_PER_S * HIGHEST_RATE_PER_S);
        }
    }
    const double length_s = piece.end_s - start_s;
    const double end_rate_per_s =
        level_per_s * ramp_factor(clock, piece.end_s) * cycle_factor(arrivals, piece.end_s);
    piece.start_rate_per_s =
        level_per_s * ramp_factor(clock, start_s) * cycle_factor(arrivals, start_s);
    piece.slope_per_s2 = share_of(end_rate_per_s - piece.start_rate_per_s, length_s);
    piece.arrivals = (piece.start_rate_per_s + end_rate_per_s) / 2 * length_s;
    clock->piece = piece;
}

static double time_in_piece_s(const RateSpan *piece, double progress)
{
    if (progress <= 0) {
        return piece->start_s;
    }
    const double rate_per_s = piece->start_rate_per_s;
    if (piece->slope_per_s2 == 0) {
        return piece->start_s + progress / rate_per_s;
    }
    const double square = rate_per_s * rate_per_s + 2 * piece->slope_per_s2 * progress;
    return piece->start_s + 2 * progress / (rate_per_s + sqrt(MAX(square, 0)));
}

/* ---- The process ---- */

static double draw_gap(const ArrivalClock *clock)
{
    const double variance = clock->arrivals->cv * clock->arrivals->cv;
    switch (clock->arrivals->process) {
    case ARRIVALS_EVEN:
        return !clock->started && clock->piece.start_rate_per_s > 0 ? 0 : 1;
    case ARRIVALS_GAMMA:
        return gsl_ran_gamma(clock->random, 1 / variance, variance);
    default:
        return -log(gsl_rng_uniform_pos(clock->random));
    }
}

static bool process_is_over(const ArrivalClock *clock)
{
    const Arrivals *arrivals = clock->arrivals;
    return clock->piece.end_s >= clock->end_s || arrivals->rate_per_s == 0 ||
           (clock->ramp_passed == arrivals->ramp_count && ramp_factor(clock, 0) == 0);
}

static bool advance_process(ArrivalClock *clock, KvsimError *error)
{
    clock->progress += draw_gap(clock);
    clock->pieces_left += PIECES_PER_ARRIVAL;
    while (clock->progress >= clock->piece.arrivals - EDGE_ARRIVALS) {
        if (process_is_over(clock)) {
            clock->next_s = INFINITY;
            return true;
        }
        if (clock->piece.end_s >= LONGEST_WORKLOAD_S) {
            return FAIL(error, "the arrivals would take a century: raise the rate");
        }
        if (--clock->pieces_left < 0) {
            return FAIL(error, "the rate changes thousands of times between two arrivals: raise "
                               "it, or lengthen its cycle, spells and bursts");
        }
        clock->progress -= clock->piece.arrivals;
        start_piece(clock, clock->piece.end_s);
    }
    const double time_s = MIN(time_in_piece_s(&clock->piece, clock->progress), clock->piece.end_s);
    clock->next_s = MAX(clock->next_s, time_s);
    return true;
}

/* ---- Bursts of a known size ---- */

static void find_next_burst(ArrivalClock *clock)
{
    clock->next_burst_s = INFINITY;
    for (size_t i = 0; i < clock->arrivals->burst_count; i++) {
        const Burst *burst = &clock->arrivals->bursts[i];
        const int64_t sent = clock->burst_sent[i];
        if (burst->requests == 0 || (burst->every_s == 0 && sent == burst->requests)) {
            continue;
        }
        const int64_t rounds = sent / burst->requests;
        const double share = (double)(sent % burst->requests) / (double)burst->requests;
        const double time_s =
            burst->at_s + (double)rounds * burst->every_s + share * burst->duration_s;
        if (time_s < MIN(clock->next_burst_s, MIN(clock->end_s, LONGEST_WORKLOAD_S))) {
            clock->next_burst_s = time_s;
            clock->next_burst = i;
        }
    }
}

ArrivalClock *arrival_clock_create(Arena *arena, const Arrivals *arrivals, double end_s,
                                   gsl_rng *random)
{
    ArrivalClock *clock = ARENA_NEW(arena, ArrivalClock);
    *clock = (ArrivalClock){.arrivals = arrivals,
                            .random = random,
                            .end_s = end_s,
                            .pieces_left = FREE_PIECES,
                            .burst_sent = ARENA_ARRAY(arena, int64_t, arrivals->burst_count)};
    start_piece(clock, 0);
    find_next_burst(clock);
    return clock;
}

KvsimNext arrival_clock_next(ArrivalClock *clock, int64_t *arrival_ns, KvsimError *error)
{
    if (!clock->started && !advance_process(clock, error)) {
        return KVSIM_NEXT_ERROR;
    }
    clock->started = true;
    if (clock->next_burst_s < clock->next_s) {
        *arrival_ns = s_to_ns(clock->next_burst_s);
        clock->burst_sent[clock->next_burst]++;
        find_next_burst(clock);
        return KVSIM_NEXT_REQUEST;
    }
    if (isinf(clock->next_s)) {
        return KVSIM_NEXT_END;
    }
    *arrival_ns = s_to_ns(clock->next_s);
    return advance_process(clock, error) ? KVSIM_NEXT_REQUEST : KVSIM_NEXT_ERROR;
}
