/* The capacity searches against brute force, on made-up landscapes. */
#include <math.h>
#include <stdlib.h>

#include "analysis/studies/capacity/pair_search.h"
#include "analysis/studies/capacity/search.h"
#include "sim/base/numbers.h"
#include "sim/base/random.h"
#include "tests/support/testing.h"

/* Values past `load_edge`, and the `hole`, are too slow. The hit rate is a hill that is high enough
 * from `low` to `high`. */
typedef struct {
    const SearchAxis *axis;
    int64_t load_edge, hole, low, high;
} Landscape;

static Verdict verdict_at(const Landscape *landscape, int64_t value)
{
    const bool is_slow = landscape->axis->more_is_harder ? value > landscape->load_edge
                                                         : value < landscape->load_edge;
    Verdict verdict = {.misses = is_slow || value == landscape->hole ? MISSED_TIME : 0};
    verdict.excess = verdict.misses != 0 ? 2 : 0.5;
    if (landscape->high > 0 && (value < landscape->low || value > landscape->high)) {
        const double ratio =
            MAX((double)landscape->low / (double)value, (double)value / (double)landscape->high);
        verdict.misses |= MISSED_HIT_RATE;
        verdict.excess = MAX(verdict.excess, 1 + log(ratio) / 10);
    }
    return verdict;
}

static bool try_landscape(void *context, Tried *tried, KvsimError *error)
{
    (void)error;
    const Landscape *landscape = context;
    tried->verdict =
        verdict_at(landscape, (int64_t)search_axis_value(landscape->axis, tried->index));
    return true;
}

static AxisSearch searched(Arena *arena, Landscape landscape, double start)
{
    const SearchAxis *axis = landscape.axis;
    AxisSearch search = {.axis = axis,
                         .easiest = axis->more_is_harder ? 1 : -1000,
                         .start = search_axis_index(axis, start),
                         .hardest = axis->more_is_harder ? 1000 : -1,
                         .effort = SEARCH_THOROUGH,
                         .context = &landscape,
                         .try_index = try_landscape};
    KvsimError error;
    assert_ok(axis_search_run(arena, &search, &error), &error);
    search.context = NULL;
    return search;
}

static void the_search_finds_every_edge_in_few_tries(void **state)
{
    const SearchAxis *clients = search_axis_find("clients");
    assert_null(searched(*state, (Landscape){clients, .load_edge = 0}, 10).answer);
    assert_null(searched(*state, (Landscape){clients, .load_edge = 1000}, 10).beyond);
    for (int64_t edge = 1; edge < 1000; edge++) {
        const AxisSearch search = searched(*state, (Landscape){clients, .load_edge = edge}, 10);
        assert_int_equal(search.answer->index, edge);
        assert_int_equal(search.beyond->index, edge + 1);
        assert_true(search.tried.count <= 24);
    }
}

static void a_miss_within_a_limit_on_load_moves_the_limit(void **state)
{
    const SearchAxis *clients = search_axis_find("clients");
    assert_int_equal(
        searched(*state, (Landscape){clients, .load_edge = 105, .hole = 104}, 10).answer->index,
        103);
    assert_int_equal(
        searched(*state, (Landscape){clients, .load_edge = 105, .hole = 100}, 10).answer->index,
        99);
}

static void the_search_agrees_with_brute_force_whichever_way_the_hit_rate_runs(void **state)
{
    gsl_rng *random = random_stream(*state, 1, "landscapes", 0);
    for (int trial = 0; trial < 2000; trial++) {
        const bool finds_replicas = trial % 2 == 0;
        Landscape landscape = {search_axis_find(finds_replicas ? "replicas" : "clients"),
                               .load_edge = 1 + (int64_t)gsl_rng_uniform_int(random, 40),
                               .low = 1 + (int64_t)gsl_rng_uniform_int(random, 60)};
        landscape.high = landscape.low + (int64_t)gsl_rng_uniform_int(random, 20);
        landscape.hole = finds_replicas ? (int64_t)gsl_rng_uniform_int(random, 16) : 0;
        const AxisSearch search =
            searched(*state, landscape, 1 + (double)gsl_rng_uniform_int(random, 50));
        int64_t best = search.hardest;
        while (best >= search.easiest && verdict_at(&landscape, llabs(best)).misses != 0) {
            best--;
        }
        assert_int_equal(search.answer != NULL ? search.answer->index : search.easiest - 1, best);
        assert_true((search.answer == NULL) == (search.closest != NULL));
    }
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

/* Two queues in a row, whose delays share one budget. */
typedef struct {
    double prefill_load, decode_load;
} Tandem;

static bool tandem_holds(const Tandem *tandem, FleetSize size)
{
    const double prefill = tandem->prefill_load / (double)size.prefillers;
    const double decode = tandem->decode_load / (double)size.replicas;
    return prefill < 1 && decode < 1 && 1 / (1 - prefill) + 1 / (1 - decode) <= 7;
}

static bool try_tandem(void *context, FleetSize size, Verdict *verdict, KvsimError *error)
{
    (void)error;
    *verdict = tandem_holds(context, size) ? (Verdict){0} : (Verdict){MISSED_TIME, .excess = 2};
    return true;
}

static void the_pair_search_finds_the_cheapest_mix(void **state)
{
    gsl_rng *random = random_stream(*state, 1, "tandems", 0);
    for (int trial = 0; trial < 300; trial++) {
        Tandem tandem = {20 * gsl_rng_uniform(random), 20 * gsl_rng_uniform(random)};
        const FleetRates rates = {1 + (double)gsl_rng_uniform_int(random, 8),
                                  1 + (double)gsl_rng_uniform_int(random, 8), 0};
        const PairSearch search = {rates.per_replica, rates.per_prefiller, {1, 1}, 1000,
                                   &tandem,           try_tandem};
        FleetSize found;
        KvsimError error;
        assert_ok(pair_search_run(*state, &search, &found, &error), &error);
        double cheapest = INFINITY;
        for (int i = 0; i < 80 * 80; i++) {
            const FleetSize size = {1 + i % 80, 1 + i / 80};
            cheapest =
                tandem_holds(&tandem, size) ? MIN(cheapest, fleet_total(&rates, size)) : cheapest;
        }
        assert_true(tandem_holds(&tandem, found));
        assert_near(fleet_total(&rates, found), cheapest, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_search_finds_every_edge_in_few_tries),
        ARENA_TEST(a_miss_within_a_limit_on_load_moves_the_limit),
        ARENA_TEST(the_search_agrees_with_brute_force_whichever_way_the_hit_rate_runs),
        ARENA_TEST(rates_are_round_and_at_most_a_percent_apart),
        ARENA_TEST(the_pair_search_finds_the_cheapest_mix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
