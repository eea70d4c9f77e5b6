#include "analysis/studies/headroom/series.h"

#include <math.h>
#include <stdlib.h>

#include "sim/base/numbers.h"

typedef struct {
    int64_t number, times;
} CountEntry;

static void counts_add(Arena *arena, Counts *counts, int64_t number, int64_t times)
{
    map_put(arena, &counts->times, (uint64_t)number)->number += times;
    counts->total += times;
}

static int by_number(const void *left, const void *right)
{
    const CountEntry *a = left;
    const CountEntry *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

static double number_at_rank(const CountEntry *sorted, int64_t rank)
{
    for (; rank >= sorted->times; sorted++) {
        rank -= sorted->times;
    }
    return (double)sorted->number;
}

int64_t counts_percentile(Arena *arena, const Counts *counts, double percentile)
{
    if (counts->total == 0) {
        return 0;
    }
    CountEntry *sorted = ARENA_ARRAY(arena, CountEntry, counts->times.count);
    size_t count = 0;
    for (size_t i = 0; i < counts->times.capacity; i++) {
        const MapSlot *slot = &counts->times.slots[i];
        if (slot->used) {
            sorted[count++] = (CountEntry){(int64_t)slot->key, slot->value.number};
        }
    }
    qsort(sorted, count, sizeof *sorted, by_number);
    const double rank = percentile * (double)(counts->total - 1) / 100;
    const double below = number_at_rank(sorted, (int64_t)floor(rank));
    const double above = number_at_rank(sorted, MIN((int64_t)ceil(rank), counts->total - 1));
    arena_free(sorted);
    return (int64_t)ceil(below + (above - below) * (rank - floor(rank)));
}

BlockSeries *series_create(Arena *arena, const int64_t *window_ticks, size_t window_count)
{
    BlockSeries *series = ARENA_NEW(arena, BlockSeries);
    *series = (BlockSeries){.arena = arena,
                            .recent_count = 1,
                            .windows = ARENA_ARRAY(arena, RollingWindow, window_count),
                            .window_count = window_count};
    for (size_t i = 0; i < window_count; i++) {
        series->windows[i].ticks = window_ticks[i];
        series->windows[i].envelope_ticks = 1;
        series->recent_count = MAX(series->recent_count, window_ticks[i] + 1);
    }
    series->recent = ARENA_ARRAY(arena, BlockLevel, series->recent_count);
    return series;
}

/* Stretches that were passed over were level, and stay at 0. */
static void add_to_envelope(RollingWindow *window, int64_t tick, int64_t growth)
{
    int64_t *envelope = window->envelope;
    while (tick / window->envelope_ticks >= ENVELOPE_POINTS) {
        for (int64_t i = 0; i < ENVELOPE_POINTS; i++) {
            const bool is_a_pair = 2 * i + 1 < window->envelope_count;
            const int64_t first = 2 * i < window->envelope_count ? envelope[2 * i] : 0;
            envelope[i] = is_a_pair ? MAX(first, envelope[2 * i + 1]) : first;
        }
        window->envelope_ticks *= 2;
        window->envelope_count = ceil_div(window->envelope_count, 2);
    }
    const int64_t point = tick / window->envelope_ticks;
    envelope[point] = point < window->envelope_count ? MAX(envelope[point], growth) : growth;
    window->envelope_count = point + 1;
}

static void add_tick(BlockSeries *series, BlockLevel level)
{
    const int64_t now = series->ticks++;
    series->recent[now % series->recent_count] =
        now < series->ramp_end_tick && level.blocks < series->usual.blocks ? series->usual : level;
    for (size_t i = 0; i < series->window_count; i++) {
        RollingWindow *window = &series->windows[i];
        const int64_t start = now - window->ticks;
        if (start < 0) {
            continue;
        }
        const BlockLevel then = series->recent[start % series->recent_count];
        const BlockLevel growth = {level.blocks - then.blocks,
                                   level.output_blocks - then.output_blocks};
        if (start == 0 || growth.blocks > window->worst.blocks) {
            window->worst = growth;
            window->worst_tick = start + series->idle_ticks;
        }
        counts_add(series->arena, &window->growth, growth.blocks, 1);
        add_to_envelope(window, start, growth.blocks);
    }
}

void series_add(BlockSeries *series, BlockLevel level, int64_t ticks)
{
    if (ticks <= 0) {
        return;
    }
    counts_add(series->arena, &series->levels, level.blocks, ticks);
    const int64_t stepped =
        MIN(ticks, series->recent_count + MAX(0, series->ramp_end_tick - series->ticks));
    for (int64_t i = 0; i < stepped; i++) {
        add_tick(series, level);
    }
    /* The ring now holds this level alone, so the windows that are left grow by nothing. */
    for (size_t i = 0; ticks > stepped && i < series->window_count; i++) {
        counts_add(series->arena, &series->windows[i].growth, 0, ticks - stepped);
    }
    series->ticks += ticks - stepped;
}

void series_resume(BlockSeries *series, int64_t idle_ticks, BlockLevel usual, int64_t ramp_ticks)
{
    series->idle_ticks += idle_ticks;
    series->usual = usual;
    series->ramp_end_tick = series->ticks + ramp_ticks;
    for (int64_t i = 0; i < series->recent_count; i++) {
        series->recent[i] = usual;
    }
}
