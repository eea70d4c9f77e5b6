#include "tests/support/testing.h"

#include <gsl/gsl_sort.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <string.h>

#include "sim/base/heap.h"
#include "sim/base/json.h"
#include "sim/base/map.h"
#include "sim/base/quantiles.h"
#include "sim/base/random.h"
#include "sim/base/text.h"

static void count_release(void *count)
{
    ++*(int *)count;
}

static bool ask_for_too_much(Arena *arena, void *releases, KvsimError *error)
{
    (void)error;
    Arena *child = arena_child(arena);
    arena_defer(child, count_release, releases);
    arena_alloc(child, SIZE_MAX / 2, 4);
    return true;
}

static void failed_allocation_unwinds_and_releases_everything(void **state)
{
    (void)state;
    KvsimError error;
    int releases = 0;
    assert_false(arena_run(ask_for_too_much, &releases, &error));
    assert_int_equal(error.status, KVSIM_NO_MEMORY);
    assert_int_equal(releases, 1);
}

static void map_agrees_with_an_array(void **state)
{
    enum {
        KEYS = 300
    };
    gsl_rng *random = random_stream(*state, 1, "map", 0);
    int64_t expected[KEYS] = {0};
    Map map = {0};
    for (int64_t round = 1; round < 20000; round++) {
        const uint64_t key = gsl_rng_uniform_int(random, KEYS);
        const MapValue *found = map_find(&map, key);
        assert_int_equal(found != NULL ? found->number : 0, expected[key]);
        if (gsl_rng_uniform(random) < 0.5) {
            map_put(*state, &map, key)->number = expected[key] = round;
        } else {
            map_remove(&map, key);
            expected[key] = 0;
        }
    }
}

static void heap_yields_moved_and_remaining_items_in_order(void **state)
{
    enum {
        ITEMS = 500
    };
    gsl_rng *random = random_stream(*state, 1, "heap", 0);
    HeapLink links[ITEMS] = {0};
    Heap heap = {0};
    for (int i = 0; i < 2 * ITEMS; i++) {
        const HeapKey key = {(int64_t)gsl_rng_uniform_int(random, 50), i};
        heap_set(*state, &heap, &links[i % ITEMS], key);
    }
    for (int i = 0; i < ITEMS; i += 2) {
        heap_remove(&heap, &links[i]);
    }
    assert_int_equal(heap.count, ITEMS / 2);
    for (HeapKey last = {-1, 0}; heap.count > 0;) {
        assert_true(heap_key_less(last, heap.items[0].key));
        last = heap.items[0].key;
        heap_remove(&heap, heap.items[0].link);
    }
}

static void sample_is_exact_and_histogram_is_within_half_a_percent(void **state)
{
    enum {
        VALUES = 1001
    };
    gsl_rng *random = random_stream(*state, 1, "sample", 0);
    Sample *sample = ARENA_NEW(*state, Sample);
    double values[VALUES];
    for (int i = 0; i < VALUES; i++) {
        values[i] = floor(exp(30 * gsl_rng_uniform(random)));
        sample_add(*state, sample, (int64_t)values[i]);
    }
    gsl_sort(values, 1, VALUES);
    for (int step = 0; step <= 64; step++) {
        const double share = step / 64.0;
        const double exact = gsl_stats_quantile_from_sorted_data(values, 1, VALUES, share);
        assert_near(sample_quantile(*state, sample, share), exact, exact * 1e-12);
        assert_near(histogram_quantile(sample_histogram(sample), share), exact, exact * 0.005);
    }
}

static void sample_becomes_a_sketch_past_a_million_values(void **state)
{
    Sample *sample = ARENA_NEW(*state, Sample);
    for (int64_t value = 0; value < SAMPLE_EXACT_LIMIT; value++) {
        sample_add(*state, sample, value);
    }
    assert_true(sample_is_exact(sample));
    sample_add(*state, sample, SAMPLE_EXACT_LIMIT);
    assert_false(sample_is_exact(sample));
    assert_near(sample_quantile(*state, sample, 0.95), 950000, 950000 * 0.005);
}

static void a_series_equals_its_terms(void **state)
{
    Histogram *at_once = ARENA_NEW(*state, Histogram);
    Histogram *by_term = ARENA_NEW(*state, Histogram);
    for (int64_t rise = 0; rise < 900; rise += 299) {
        histogram_add_series(at_once, 1001, rise, 700, 3);
        for (int64_t term = 0; term < 700; term++) {
            histogram_add(by_term, 1001 + term * rise, 3);
        }
    }
    assert_memory_equal(at_once, by_term, sizeof *at_once);
}

static void nearest_name_is_offered_only_when_close(void **state)
{
    (void)state;
    Nearest typo = {.typed = "blok_size"};
    Nearest stranger = {.typed = "colour"};
    static const char *const names[] = {"seed", "block-size", "kv-blocks"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        nearest_offer(&typo, names[i]);
        nearest_offer(&stranger, names[i]);
    }
    assert_string_equal(typo.name, "block-size");
    assert_null(stranger.name);
    Nearest swapped = {.typed = "lur"};
    nearest_offer(&swapped, "lru");
    assert_string_equal(swapped.name, "lru");
}

static void bad_json_is_reported_by_line(void **state)
{
    KvsimError error;
    cJSON *document = NULL;
    const char *good = "{\"a\": {\"b\": 2}}\r\n";
    assert_ok(json_parse(*state, "f.json", good, strlen(good), &document, &error), &error);
    assert_near(json_number_at(document, "a.b", 0), 2, 0);
    const char *bad = "{\"a\": 1}\nmore";
    assert_false(json_parse(*state, "f.json", bad, strlen(bad), &document, &error));
    assert_contains(error.message, "f.json: line 2, column 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(failed_allocation_unwinds_and_releases_everything),
        ARENA_TEST(map_agrees_with_an_array),
        ARENA_TEST(heap_yields_moved_and_remaining_items_in_order),
        ARENA_TEST(sample_is_exact_and_histogram_is_within_half_a_percent),
        ARENA_TEST(sample_becomes_a_sketch_past_a_million_values),
        ARENA_TEST(a_series_equals_its_terms),
        cmocka_unit_test(nearest_name_is_offered_only_when_close),
        ARENA_TEST(bad_json_is_reported_by_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
