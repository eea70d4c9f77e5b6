/* The generator against the distributions that it states. Seeds are fixed, and a right generator
 * would fail each statistical check on about one seed in a thousand. */
#include <gsl/gsl_cdf.h>
#include <gsl/gsl_sort_double.h>
#include <math.h>
#include <string.h>

#include "sim/base/map.h"
#include "sim/base/text.h"
#include "tests/support/streams.h"
#include "traces/transforms/stream.h"

#define PLAIN "'prompt_tokens': 100, 'output_tokens': 10"
#define EVEN "'arrivals': {'process': 'even', 'rate': 10}"

typedef VECTOR(double) Values;
typedef double Cdf(double value, double first, double second);

static StreamRequests generate(Arena *arena, const char *members)
{
    const Workload *workload = stream_workload(arena, text_format(arena, "{%s}", members));
    return stream_drain(arena, workload_source(arena, workload, 1));
}

/* Kolmogorov and Smirnov's test, at a level of 0.001. */
static bool follows(Values values, Cdf *cdf, double first, double second)
{
    const double count = (double)values.count;
    double distance = 0;
    assert_true(values.count >= 1000);
    gsl_sort(values.items, 1, values.count);
    for (size_t i = 0; i < values.count; i++) {
        const double expected = cdf(values.items[i], first, second);
        distance =
            fmax(distance, fmax((double)(i + 1) / count - expected, expected - (double)i / count));
    }
    return distance * sqrt(count) < 1.95;
}

/* Pearson's test of counts against weights, at the same level. */
static bool fits_weights(const double *counts, const double *weights, size_t cells)
{
    double total = 0;
    double total_weight = 0;
    double statistic = 0;
    for (size_t i = 0; i < cells; i++) {
        total += counts[i];
        total_weight += weights[i];
    }
    for (size_t i = 0; i < cells; i++) {
        const double expected = total * weights[i] / total_weight;
        statistic += (counts[i] - expected) * (counts[i] - expected) / expected;
    }
    return total >= 1000 && gsl_cdf_chisq_Q(statistic, (double)cells - 1) > 0.001;
}

static Values gaps_s(Arena *arena, StreamRequests requests)
{
    Values gaps = {0};
    int64_t last_ns = 0;
    for (size_t i = 0; i < requests.count; i++) {
        if (!requests.items[i].follows) {
            VECTOR_PUSH(arena, &gaps, ns_to_s(requests.items[i].arrival_ns - last_ns));
            last_ns = requests.items[i].arrival_ns;
        }
    }
    return gaps;
}

static Values prompts(Arena *arena, const char *distribution)
{
    const StreamRequests requests = generate(
        arena,
        text_format(arena, "'count': 20000, " EVEN ", 'output_tokens': 1, 'prompt_tokens': %s",
                    distribution));
    Values values = {0};
    for (size_t i = 0; i < requests.count; i++) {
        VECTOR_PUSH(arena, &values, requests.items[i].prompt_tokens);
    }
    return values;
}

static double arrivals_between(StreamRequests requests, double from_s, double until_s)
{
    double count = 0;
    for (size_t i = 0; i < requests.count; i++) {
        const double time_s = ns_to_s(requests.items[i].arrival_ns);
        count += time_s >= from_s && time_s < until_s;
    }
    return count;
}

/* ---- Arrivals ---- */

static void poisson_gaps_are_exponential_and_the_test_can_tell(void **state)
{
    const Values gaps =
        gaps_s(*state, generate(*state, PLAIN ", 'count': 20000, 'arrivals': {'rate': 8}"));
    assert_true(follows(gaps, gsl_cdf_gamma_P, 1, 1 / 8.0));
    assert_false(follows(gaps, gsl_cdf_gamma_P, 1, 1 / 8.6));
}

static void gamma_gaps_have_the_stated_mean_and_variation(void **state)
{
    const Values gaps = gaps_s(
        *state, generate(*state, PLAIN ", 'count': 20000, 'arrivals': {'process': 'gamma', 'rate': "
                                       "0.01, 'cv': 2}"));
    assert_true(follows(gaps, gsl_cdf_gamma_P, 1 / 4.0, 400));
}

static void even_arrivals_do_not_drift(void **state)
{
    const StreamRequests requests = generate(*state, PLAIN ", 'duration_s': 3000, " EVEN);
    assert_int_equal(requests.count, 30000);
    for (size_t i = 0; i < requests.count; i++) {
        assert_int_equal(requests.items[i].arrival_ns, (int64_t)i * NS_PER_S / 10);
    }
}

/* At 50 a second while on, a gap of over half a second is a spell off. */
static void on_off_arrivals_keep_their_mean_rate_and_pause_as_stated(void **state)
{
    const StreamRequests requests =
        generate(*state, PLAIN ", 'duration_s': 12000, 'arrivals': {'process': 'on-off', 'rate': "
                               "10, 'on_s': 2, 'off_s': 8}");
    const Values gaps = gaps_s(*state, requests);
    Values pauses = {0};
    for (size_t i = 0; i < gaps.count; i++) {
        if (gaps.items[i] > 0.5) {
            VECTOR_PUSH(*state, &pauses, gaps.items[i] - 0.5);
        }
    }
    assert_near(requests.count, 120000, 13000);
    assert_true(follows(pauses, gsl_cdf_gamma_P, 1, 8));
}

/* A load generator on a real T4 sent 59 and 89 requests on this ramp, at 0.10 and 0.15 a second. */
static void a_ramp_sends_each_request_where_its_integral_says(void **state)
{
    static const char format[] = PLAIN
        ", 'arrivals': {'process': 'even', 'rate': %g, 'ramp': [{'at_s': 0, 'factor': 0},"
        "{'at_s': 120, 'factor': 1}, {'at_s': 600, 'factor': 1}, {'at_s': 720, 'factor': 0}]}";
    assert_int_equal(generate(*state, text_format(*state, format, 0.15)).count, 89);
    const StreamRequests requests = generate(*state, text_format(*state, format, 0.1));
    assert_int_equal(requests.count, 59);
    assert_near(ns_to_s(requests.items[0].arrival_ns), sqrt(2400), 1e-6);
    assert_near(ns_to_s(requests.items[6].arrival_ns), 130, 1e-6);
    assert_near(ns_to_s(requests.items[58].arrival_ns), 720 - sqrt(2400), 1e-6);
}

static double daily_cdf(double time_s, double amplitude, double peak_s)
{
    const double turn = 2 * M_PI / 86400;
    return (time_s + amplitude / turn * (sin(turn * (time_s - peak_s)) + sin(turn * peak_s))) /
           86400;
}

static void a_daily_cycle_shapes_the_times_of_day(void **state)
{
    const StreamRequests requests =
        generate(*state, PLAIN ", 'duration_s': 259200, 'arrivals': {'rate': 0.1, 'cycle': "
                               "{'amplitude': 0.8, 'peak_s': 50400}}");
    Values times = {0};
    for (size_t i = 0; i < requests.count; i++) {
        VECTOR_PUSH(*state, &times, fmod(ns_to_s(requests.items[i].arrival_ns), 86400));
    }
    assert_near(requests.count, 25920, 3.3 * sqrt(25920));
    assert_true(follows(times, daily_cdf, 0.8, 50400));
}

static void bursts_multiply_the_rate_or_add_an_exact_number(void **state)
{
    const StreamRequests requests =
        generate(*state, PLAIN
                 ", 'duration_s': 100, 'arrivals': {'process': 'even', 'rate': 10, 'bursts': ["
                 "{'at_s': 10, 'duration_s': 5, 'every_s': 50, 'factor': 4},"
                 "{'at_s': 30, 'duration_s': 2, 'requests': 77}, {'at_s': 90, 'requests': 5}]}");
    assert_near(arrivals_between(requests, 10, 15), 200, 0);
    assert_near(arrivals_between(requests, 60, 65), 200, 0);
    assert_near(arrivals_between(requests, 30, 31), 10 + 39, 0);
    assert_near(arrivals_between(requests, 90, 90.001), 1 + 5, 0);
    assert_int_equal(requests.count, 1000 + 2 * 150 + 77 + 5);
}

static void a_closed_loop_is_one_chain_for_each_client(void **state)
{
    const StreamRequests requests =
        generate(*state, PLAIN ", 'count': 8, 'arrivals': {'clients': 3, 'think_s': 2}");
    assert_int_equal(requests.count, 8);
    for (size_t i = 0; i < requests.count; i++) {
        const KvsimRequest *request = &requests.items[i];
        assert_int_equal(request->follows, i % 3 != 0);
        assert_int_equal(request->follows ? request->think_ns - 2 * NS_PER_S : request->arrival_ns,
                         0);
    }
    assert_int_equal(generate(*state, PLAIN ", 'count': 2, 'arrivals': {'clients': 9}").count, 2);
}

static void arrivals_that_could_never_be_walked_end_in_a_message(void **state)
{
    const Workload *slow =
        stream_workload(*state, "{" PLAIN ", 'count': 100, 'arrivals': {'rate': 1e-9}}");
    const Workload *restless = stream_workload(
        *state, "{" PLAIN ", 'count': 100, 'arrivals': {'rate': 1e-6, 'cycle': {'amplitude': 1, "
                "'period_s': 0.01}}}");
    assert_contains(stream_failure(*state, workload_source(*state, slow, 1)), "century");
    assert_contains(stream_failure(*state, workload_source(*state, restless, 1)), "rate changes");
}

/* ---- Lengths ---- */

static void lengths_follow_their_continuous_distributions(void **state)
{
    assert_true(
        follows(prompts(*state, "{'distribution': 'lognormal', 'median': 5000, 'sigma': 0.9}"),
                gsl_cdf_lognormal_P, log(5000), 0.9));
    assert_true(follows(prompts(*state, "{'distribution': 'lognormal', 'mean': 5000, 'sigma': 1}"),
                        gsl_cdf_lognormal_P, log(5000) - 0.5, 1));
    assert_true(follows(prompts(*state, "{'distribution': 'pareto', 'min': 2000, 'alpha': 1.5}"),
                        gsl_cdf_pareto_P, 1.5, 2000));
    assert_true(follows(prompts(*state, "{'distribution': 'exponential', 'mean': 3000}"),
                        gsl_cdf_gamma_P, 1, 3000));
}

static void assert_small_lengths_fit(Arena *arena, const char *distribution, const double *weights)
{
    const Values values = prompts(arena, distribution);
    double counts[4] = {0};
    for (size_t i = 0; i < values.count; i++) {
        assert_true(values.items[i] >= 1 && values.items[i] <= 4);
        counts[(size_t)values.items[i] - 1]++;
    }
    assert_true(fits_weights(counts, weights, 4));
}

static void lengths_follow_their_discrete_distributions_and_bounds(void **state)
{
    assert_small_lengths_fit(*state, "{'distribution': 'uniform', 'min': 1, 'max': 4}",
                             (double[]){1, 1, 1, 1});
    assert_small_lengths_fit(*state, "{'distribution': 'geometric', 'mean': 2, 'max': 4}",
                             (double[]){4, 2, 1, 1});
    assert_small_lengths_fit(*state, "{'distribution': 'resampled', 'values': [1, 2, 2, 3, 4]}",
                             (double[]){1, 2, 1, 1});
    assert_small_lengths_fit(
        *state, "{'distribution': 'resampled', 'values': [9, 4, 3, 2, 1], 'weights': [0,1,2,3,9]}",
        (double[]){9, 3, 2, 1});
}

static void a_table_of_lengths_keeps_its_pairs_and_obeys_max_tokens(void **state)
{
    const StreamRequests requests = generate(
        *state, "'count': 8000, 'max_tokens': 500, 'lengths': [[10, 900, 3], [700, 5]], " EVEN);
    double counts[2] = {0};
    for (size_t i = 0; i < requests.count; i++) {
        const KvsimRequest *request = &requests.items[i];
        assert_int_equal(request->output_tokens, request->prompt_tokens == 10 ? 500 : 5);
        assert_int_equal(request->max_tokens, 500);
        counts[request->prompt_tokens == 700]++;
    }
    assert_true(fits_weights(counts, (double[]){3, 1}, 2));
}

/* ---- Identity ---- */

static void system_prompts_and_adapters_follow_zipf(void **state)
{
    const StreamRequests requests = generate(
        *state, PLAIN ", 'count': 20000, " EVEN ", 'adapters': {'count': 16, 'zipf': 0.5}, "
                      "'system_prompts': {'count': 16, 'zipf': 1.2, 'tokens': "
                      "{'distribution': 'uniform', 'min': 50, 'max': 500}}");
    double prompt_counts[16] = {0};
    double adapter_counts[16] = {0};
    double prompt_weights[16];
    double adapter_weights[16];
    int32_t tokens[16] = {0};
    for (size_t i = 0; i < requests.count; i++) {
        const KvsimRequest *request = &requests.items[i];
        const size_t rank = (request->segments[0].id - 1) % 16;
        tokens[rank] = prompt_counts[rank]++ == 0 ? request->segments[0].end_token : tokens[rank];
        assert_int_equal(request->prompt_tokens, tokens[rank] + 100);
        adapter_counts[(request->adapter - 1) % 16]++;
    }
    for (int i = 0; i < 16; i++) {
        prompt_weights[i] = pow(i + 1, -1.2);
        adapter_weights[i] = pow(i + 1, -0.5);
    }
    assert_true(fits_weights(prompt_counts, prompt_weights, 16));
    assert_true(fits_weights(adapter_counts, adapter_weights, 16));
}

static void turns_wait_for_replies_and_still_make_the_stated_rate(void **state)
{
    const StreamRequests requests =
        generate(*state, PLAIN
                 ", 'count': 20000, 'arrivals': {'rate': 20}, 'conversation': {'turns': 4, "
                 "'followup_tokens': 7, 'think_s': {'distribution': 'exponential', 'mean': 9}}");
    Values thinks = {0};
    for (size_t i = 0; i < requests.count; i++) {
        const KvsimRequest *request = &requests.items[i];
        assert_int_equal(request->follows, i % 4 != 0);
        assert_int_equal(request->session, 1 + i / 4);
        assert_int_equal(request->prompt_tokens, 100 + 17 * (i % 4));
        if (request->follows) {
            VECTOR_PUSH(*state, &thinks, ns_to_s(request->think_ns));
        }
    }
    assert_true(follows(thinks, gsl_cdf_gamma_P, 1, 9));
    assert_true(follows(gaps_s(*state, requests), gsl_cdf_gamma_P, 1, 4 / 20.0));
    /* Each later turn finds the last one's prompt and output. */
    assert_near(stream_best_hit_rate(*state, requests), (110 + 127 + 144) / 502.0, 1e-12);
}

static void timed_turns_keep_the_arrivals_and_come_soon_after_their_pause(void **state)
{
    const StreamRequests requests = generate(
        *state, PLAIN ", 'count': 20000, 'arrivals': {'rate': 20}, 'conversation': {'turns': 9, "
                      "'think_s': 30, 'max_context_tokens': 320, 'wait_for_reply': false}");
    Map due_ns = {0};
    double lateness_s = 0;
    for (size_t i = 0; i < requests.count; i++) {
        const KvsimRequest *request = &requests.items[i];
        int64_t *due = &map_put(*state, &due_ns, request->session)->number;
        assert_true(!request->follows && request->arrival_ns >= *due);
        assert_true(request->prompt_tokens <= 320);
        lateness_s += *due > 0 ? ns_to_s(request->arrival_ns - *due) : 0;
        *due = estimated_end_ns(request) + 30 * NS_PER_S;
    }
    assert_near(due_ns.count, 20000 / 3.0, 500);
    assert_true(lateness_s / 20000 < 1.5);
    assert_true(follows(gaps_s(*state, requests), gsl_cdf_gamma_P, 1, 1 / 20.0));
}

static void tenants_take_their_shares_and_inherit_the_rest(void **state)
{
    const StreamRequests requests = generate(
        *state, PLAIN ", 'duration_s': 1000, " EVEN ", 'tenants': [{'share': 3}, {'priority': 1, "
                      "'output_tokens': 5, 'adapter': 'sql'}, {'priority': 2, 'arrivals': {'rate': "
                      "0, 'bursts': [{'at_s': 5, 'requests': 40}]}}]");
    double counts[3] = {0};
    for (size_t i = 0; i < requests.count; i++) {
        const KvsimRequest *request = &requests.items[i];
        counts[request->priority]++;
        assert_int_equal(request->prompt_tokens, 100);
        assert_int_equal(request->output_tokens, request->priority == 1 ? 5 : 10);
        assert_int_equal(request->adapter, request->priority == 1 ? trace_name_id("sql", 3) : 0);
    }
    assert_true(fits_weights(counts, (double[]){3, 1}, 2));
    assert_near(counts[0] + counts[1], 10000, 0);
    assert_near(counts[2], 40, 0);
}

static void every_preset_gives_its_count_and_the_same_requests_for_a_seed(void **state)
{
    size_t count = 0;
    for (; preset_at(count) != NULL; count++) {
        Workload workload = {0};
        cJSON *document = NULL;
        KvsimError error;
        const char *text = preset_at(count)->text;
        assert_ok(json_parse(*state, "preset", text, strlen(text), &document, &error) &&
                      workload_read(*state, document, &workload, &error),
                  &error);
        workload.count = 500;
        const StreamRequests first = stream_drain(*state, workload_source(*state, &workload, 1));
        const StreamRequests other = stream_drain(*state, workload_source(*state, &workload, 2));
        assert_true(first.count == 500 && other.count == 500);
        stream_assert_equal(stream_drain(*state, workload_source(*state, &workload, 1)), first);
        assert_int_not_equal(first.items[499].arrival_ns, other.items[499].arrival_ns);
    }
    assert_int_equal(count, 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(poisson_gaps_are_exponential_and_the_test_can_tell),
        ARENA_TEST(gamma_gaps_have_the_stated_mean_and_variation),
        ARENA_TEST(even_arrivals_do_not_drift),
        ARENA_TEST(on_off_arrivals_keep_their_mean_rate_and_pause_as_stated),
        ARENA_TEST(a_ramp_sends_each_request_where_its_integral_says),
        ARENA_TEST(a_daily_cycle_shapes_the_times_of_day),
        ARENA_TEST(bursts_multiply_the_rate_or_add_an_exact_number),
        ARENA_TEST(a_closed_loop_is_one_chain_for_each_client),
        ARENA_TEST(arrivals_that_could_never_be_walked_end_in_a_message),
        ARENA_TEST(lengths_follow_their_continuous_distributions),
        ARENA_TEST(lengths_follow_their_discrete_distributions_and_bounds),
        ARENA_TEST(a_table_of_lengths_keeps_its_pairs_and_obeys_max_tokens),
        ARENA_TEST(system_prompts_and_adapters_follow_zipf),
        ARENA_TEST(turns_wait_for_replies_and_still_make_the_stated_rate),
        ARENA_TEST(timed_turns_keep_the_arrivals_and_come_soon_after_their_pause),
        ARENA_TEST(tenants_take_their_shares_and_inherit_the_rest),
        ARENA_TEST(every_preset_gives_its_count_and_the_same_requests_for_a_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
