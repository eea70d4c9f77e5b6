/* The parts of the sizing studies that need no replay: the search, and rolling windows. */
#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

#include "analysis/studies/capacity/search.h"
#include "analysis/studies/headroom/series.h"
#include "sim/base/numbers.h"
#include "sim/base/random.h"
#include "tests/support/testing.h"

typedef struct {
    int64_t last_passing, hole;
} Landscape;

static bool try_landscape(void *context, Tried *tried, KvsimError *error)
{
    (void)error;
    const Landscape *landscape = context;
    tried->passed = tried->index <= landscape->last_passing && tried->index != landscape->hole;
    return true;
}

static Search searched(Arena *arena, Landscape landscape)
{
    Search search = {.axis = search_axis_find("clients"),
                     .easiest = 1,
                     .start = 10,
                     .hardest = 1000,
                     .context = &landscape,
                     .try_index = try_landscape};
    KvsimError error;
    assert_ok(search_run(arena, &search, &error), &error);
    search.context = NULL;
    return search;
}

static void the_search_finds_every_edge_in_few_tries(void **state)
{
    assert_null(searched(*state, (Landscape){0, 0}).answer);
    assert_null(searched(*state, (Landscape){1000, 0}).first_miss);
    for (int64_t edge = 1; edge < 1000; edge++) {
        const Search search = searched(*state, (Landscape){edge, 0});
        assert_int_equal(search.answer->index, edge);
        assert_int_equal(search.first_miss->index, edge + 1);
        assert_true(search.tried.count <= 20);
    }
}

static void a_miss_on_the_safe_side_moves_the_answer(void **state)
{
    assert_int_equal(searched(*state, (Landscape){105, 104}).answer->index, 103);
    assert_int_equal(searched(*state, (Landscape){105, 100}).answer->index, 99);
}

static void rates_are_round_and_at_most_a_percent_apart(void **state)
{
    (void)state;
    const SearchAxis *axis = search_axis_find("rate-scale");
    assert_near(search_axis_value(axis, search_axis_index(axis, 2.34)), 2.34, 0);
    assert_near(search_axis_value(axis, search_axis_index(axis, 0.0755)), 0.0755, 0);
    for (int64_t index = -1100; index < 1800; index++) {
        const double step = search_axis_value(axis, index + 1) / search_axis_value(axis, index);
        assert_true(step > 1 && step < 1.0101);
        assert_int_equal(search_axis_index(axis, search_axis_value(axis, index)), index);
    }
}

static void rolling_growth_equals_a_plain_count(void **state)
{
    enum {
        MOST_TICKS = 3000,
        LONGEST_REST = 60,
        WINDOW = 17
    };
    gsl_rng *random = random_stream(*state, 1, "levels", 0);
    BlockSeries *series = series_create(*state, (int64_t[]){WINDOW}, 1);
    double *levels = ARENA_ARRAY(*state, double, MOST_TICKS + LONGEST_REST);
    size_t count = 0;
    while (count < MOST_TICKS) {
        const int64_t blocks = (int64_t)gsl_rng_uniform_int(random, 5000);
        const int64_t ticks =
            blocks % 10 == 0 ? (int64_t)gsl_rng_uniform_int(random, LONGEST_REST) : 1;
        series_add(series, (Level){.blocks = blocks}, ticks);
        for (int64_t i = 0; i < ticks; i++) {
            levels[count++] = (double)blocks;
        }
    }
    count -= WINDOW;
    for (size_t i = 0; i < count; i++) {
        levels[i] = levels[i + WINDOW] - levels[i];
    }
    const Rolling *window = series->windows;
    assert_int_equal(window->growth.total, count);
    assert_int_equal(window->worst_tick, gsl_stats_max_index(levels, 1, count));
    assert_int_equal(window->envelope[window->worst_tick / window->envelope_ticks],
                     window->most.blocks);
    gsl_sort(levels, 1, count);
    for (int percentile = 50; percentile <= 100; percentile++) {
        assert_near(counts_percentile(*state, &window->growth, percentile),
                    gsl_stats_quantile_from_sorted_data(levels, 1, count, percentile / 100.0) + 0.5,
                    0.5001);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_search_finds_every_edge_in_few_tries),
        ARENA_TEST(a_miss_on_the_safe_side_moves_the_answer),
        ARENA_TEST(rates_are_round_and_at_most_a_percent_apart),
        ARENA_TEST(rolling_growth_equals_a_plain_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
