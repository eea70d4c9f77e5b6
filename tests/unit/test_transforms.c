/* The transforms, and the writers that must keep whatever comes out of them. */
#include <math.h>
#include <stdlib.h>

#include "sim/base/text.h"
#include "tests/support/streams.h"
#include "traces/writers/writer.h"

#define SECONDS(time_s) s_to_ns(time_s)

/* Four requests, 2 s apart from time 10, that share half of their prompts. */
static const char four[] = "arrival_s,prompt_tokens,output_tokens,prefix_id,prefix_tokens\n"
                           "10,100,1,a,50\n12,100,2,a,50\n14,100,3,a,50\n16,100,4,a,50\n";

/* A conversation whose turns are estimated at 0, 13 and 26 s, and a lone request at 20 s. */
static const char chained[] = "arrival_s,prompt_tokens,output_tokens,session,think_s\n"
                              "0,100,100,7,\n,300,100,7,10\n,500,100,7,10\n20,40,1,,\n";

static const char everything[] =
    "{'count': 300, 'arrivals': {'rate': 3}, 'system_prompts': {'count': 5, 'tokens': 90}, "
    "'prompt_tokens': {'distribution': 'uniform', 'min': 1, 'max': 900}, 'output_tokens': 60, "
    "'tenants': [{'priority': -2, 'adapter': 'sql', 'max_tokens': 50}, {'adapters': {'count': 3}, "
    "'conversation': {'turns': 3, 'think_s': 4}}, {'conversation': {'turns': 4, 'think_s': 1, "
    "'wait_for_reply': false}}]}";

static const char plain_lengths[] =
    "{'count': 6000, 'arrivals': {'rate': 5}, 'output_tokens': 150, "
    "'prompt_tokens': {'distribution': 'lognormal', 'median': 900, 'sigma': 1}}";

static KvsimSource source_of(Arena *arena, TrafficOrigin origin, Pipeline settings)
{
    TrafficOrigin *origins = ARENA_NEW(arena, TrafficOrigin);
    Pipeline *pipeline = ARENA_NEW(arena, Pipeline);
    *origins = origin;
    *pipeline = settings;
    pipeline->origins = origins;
    pipeline->origin_count = 1;
    return pipeline_source(arena, pipeline);
}

static StreamRequests play(Arena *arena, const char *trace, Pipeline settings)
{
    return stream_drain(
        arena, source_of(arena, (TrafficOrigin){.trace = stream_trace(arena, trace)}, settings));
}

/* "3 +10 w5": an arrival at 3 s, a follower that thinks for 10 s, and a warm-up arrival at 5 s. */
static void assert_times(Arena *arena, StreamRequests requests, const char *expected)
{
    Text text = {.arena = arena};
    for (size_t i = 0; i < requests.count; i++) {
        const KvsimRequest *request = &requests.items[i];
        text_add(&text, "%s%s%s%g", i > 0 ? " " : "", request->warmup ? "w" : "",
                 request->follows ? "+" : "",
                 ns_to_s(request->follows ? request->think_ns : request->arrival_ns));
    }
    assert_string_equal(text_string(&text), expected);
}

static void rate_scale_divides_arrivals_and_pauses(void **state)
{
    assert_times(*state, play(*state, four, (Pipeline){.rate_scale = 4}), "2.5 3 3.5 4");
    assert_times(*state, play(*state, chained, (Pipeline){.rate_scale = 2}), "0 +5 +5 10");
    const TrafficOrigin origin = {.trace = stream_trace(*state, four)};
    assert_contains(
        stream_failure(*state, source_of(*state, origin, (Pipeline){.rate_scale = 1e-12})),
        "century");
}

static void a_slice_counts_from_the_first_arrival_and_leaves_out_its_end(void **state)
{
    const StreamRequests sliced =
        play(*state, four, (Pipeline){.from_ns = SECONDS(1), .until_ns = SECONDS(6)});
    assert_times(*state, sliced, "1 3");
    assert_int_equal(sliced.items[0].id, 1);
    const TrafficOrigin origin = {.trace = stream_trace(*state, four)};
    assert_contains(
        stream_failure(*state, source_of(*state, origin, (Pipeline){.from_ns = SECONDS(7)})),
        "no request arrives");
}

static void a_slice_cuts_a_chain_at_its_estimated_times(void **state)
{
    assert_times(*state, play(*state, chained, (Pipeline){.until_ns = SECONDS(21)}), "0 +10 20");
    assert_times(*state, play(*state, chained, (Pipeline){.from_ns = SECONDS(5)}), "8 +10 15");
    assert_times(*state, play(*state, chained, (Pipeline){.from_ns = SECONDS(15)}), "5 11");
}

static void a_timed_source_puts_followers_among_the_rest(void **state)
{
    const TrafficOrigin origin = {.trace = stream_trace(*state, chained)};
    const Pipeline pipeline = {.origins = &origin, .origin_count = 1};
    assert_times(*state, stream_drain(*state, pipeline_timed_source(*state, &pipeline)),
                 "0 13 20 26");
}

static void the_warm_up_is_the_same_requests_at_any_rate(void **state)
{
    assert_times(*state, play(*state, four, (Pipeline){.warmup_ns = SECONDS(4)}), "w10 w12 14 16");
    assert_times(*state, play(*state, four, (Pipeline){.warmup_ns = SECONDS(4), .rate_scale = 2}),
                 "w5 w6 7 8");
    assert_times(*state, play(*state, four, (Pipeline){.warmup_requests = 1, .limit = 3}),
                 "w10 12 14");
    const TrafficOrigin origin = {.trace = stream_trace(*state, four)};
    assert_contains(
        stream_failure(*state, source_of(*state, origin, (Pipeline){.warmup_requests = 4})),
        "leaves none to measure");
}

static void the_clients_of_a_closed_loop_share_its_warm_up(void **state)
{
    const TrafficOrigin origin = {.workload =
                                      stream_workload(*state, "{'count': 6, 'prompt_tokens': 9, "
                                                              "'output_tokens': 9, 'arrivals': "
                                                              "{'clients': 2}}")};
    const KvsimSource source = source_of(*state, origin, (Pipeline){.warmup_requests = 3});
    assert_times(*state, stream_drain(*state, source), "w0 w+0 +0 w0 +0 +0");
}

static void a_loop_repeats_the_times_and_shares_nothing_between_passes(void **state)
{
    const StreamRequests looped = play(*state, four, (Pipeline){.passes = 3});
    assert_times(*state, looped, "10 12 14 16 18 20 22 24 26 28 30 32");
    assert_int_equal(looped.items[11].id, 11);
    assert_near(stream_best_hit_rate(*state, looped), 150.0 / 400, 1e-12);
    const StreamRequests turns = play(*state, chained, (Pipeline){.passes = 2});
    assert_times(*state, turns, "0 +10 +10 20 40 +10 +10 60");
    assert_int_not_equal(turns.items[4].session, turns.items[0].session);
    assert_int_equal(turns.items[4].session, turns.items[6].session);
}

static void conversations_that_all_start_at_once_loop_one_pass_after_another(void **state)
{
    /* Turns are estimated at 0, 13 and 26 s, so the next pass is due at 39 s. */
    static const char together[] = "arrival_s,prompt_tokens,output_tokens,session,think_s\n"
                                   "0,100,100,7,\n,300,100,7,10\n,500,100,7,10\n0,40,1,,\n";
    assert_times(*state, play(*state, together, (Pipeline){.passes = 2}),
                 "0 +10 +10 0 39 +10 +10 39");
}

static void a_mix_starts_its_parts_together_and_keeps_them_apart(void **state)
{
    const TrafficOrigin origins[] = {{.trace = stream_trace(*state, four)},
                                     {.trace = stream_trace(*state, chained)},
                                     {.trace = stream_trace(*state, four)}};
    const Pipeline pipeline = {.origins = origins, .origin_count = 3};
    const StreamRequests mixed = stream_drain(*state, pipeline_source(*state, &pipeline));
    assert_times(*state, mixed, "0 0 +10 +10 0 2 2 4 4 6 6 20");
    assert_near(stream_best_hit_rate(*state, mixed), (2 * 150 + 200 + 400) / 1740.0, 1e-12);
}

static void jitter_delays_each_request_uniformly_and_follows_the_seed(void **state)
{
    const TrafficOrigin origin = {
        .workload = stream_workload(
            *state, "{'count': 5000, 'prompt_tokens': 9, 'output_tokens': 9, 'arrivals': {'rate': "
                    "0, 'bursts': [{'at_s': 0, 'requests': 10, 'every_s': 1}]}}")};
    Pipeline settings = {.jitter_ns = SECONDS(2), .seed = 5};
    const StreamRequests jittered = stream_drain(*state, source_of(*state, origin, settings));
    double quarters[4] = {0};
    assert_int_equal(jittered.count, 5000);
    for (size_t i = 0; i < jittered.count; i++) {
        const int64_t delay_ns =
            jittered.items[i].arrival_ns - jittered.items[i].id / 10 * NS_PER_S;
        assert_true(delay_ns >= 0 && delay_ns < SECONDS(2));
        quarters[delay_ns / SECONDS(0.5)]++;
    }
    for (size_t i = 0; i < 4; i++) {
        assert_near(quarters[i], 1250, 3.5 * sqrt(5000 * 0.25 * 0.75));
    }
    settings.seed = 6;
    assert_int_not_equal(
        stream_drain(*state, source_of(*state, origin, settings)).items[0].arrival_ns,
        jittered.items[0].arrival_ns);
}

static void new_arrivals_and_closed_loops_keep_conversations_whole(void **state)
{
    const TrafficOrigin origin = {.trace = stream_trace(*state, chained),
                                  .arrivals =
                                      &(Arrivals){.process = ARRIVALS_EVEN, .rate_per_s = 4}};
    assert_times(*state, stream_drain(*state, source_of(*state, origin, (Pipeline){0})),
                 "0 +10 +10 0.25");
    assert_times(*state, play(*state, chained, (Pipeline){.clients = 1}), "0 +10 +10 +0");
    const StreamRequests spread = play(*state, four, (Pipeline){.clients = 2});
    assert_times(*state, spread, "0 +0 0 +0");
    assert_int_equal(spread.items[1].id, 2);
}

static void assumed_reuse_reaches_its_share_and_changes_no_time_or_length(void **state)
{
    static const double shares[] = {0.05, 0.4, 0.7, 0.95};
    TrafficOrigin origin = {.workload = stream_workload(*state, plain_lengths)};
    const StreamRequests bare = stream_drain(*state, source_of(*state, origin, (Pipeline){0}));
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        const AssumedReuse reuse = reuse_assumed(shares[i]);
        origin.reuse = &reuse;
        StreamRequests woven = stream_drain(*state, source_of(*state, origin, (Pipeline){0}));
        assert_near(stream_best_hit_rate(*state, woven), shares[i], 0.005);
        for (size_t k = 0; k < woven.count; k++) {
            woven.items[k].session = 0;
            woven.items[k].segment_count = 0;
        }
        stream_assert_equal(woven, bare);
    }
}

static const Trace *written(Arena *arena, TraceWriter writer, StreamRequests requests)
{
    char *text = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&text, &length);
    assert_non_null(file);
    Sink *sink = sink_create(arena, file, false);
    for (size_t i = 0; i < requests.count; i++) {
        writer_survey(&writer, &requests.items[i], (int64_t)i);
    }
    writer_start(&writer, sink);
    for (size_t i = 0; i < requests.count; i++) {
        assert_true(writer_add(&writer, &requests.items[i], &(KvsimError){0}));
    }
    sink_finish(sink);
    fclose(file);
    return stream_trace(arena, arena_defer(arena, free, text));
}

static void assert_survives_writing(Arena *arena, TraceWriter writer, StreamRequests requests)
{
    for (writer.format = WRITE_JSON_LINES; writer.format <= WRITE_CSV; writer.format++) {
        const TrafficOrigin origin = {.trace = written(arena, writer, requests)};
        stream_assert_equal(stream_drain(arena, source_of(arena, origin, (Pipeline){0})), requests);
    }
}

static void any_mix_of_transforms_rewinds_and_survives_a_native_file(void **state)
{
    const AssumedReuse reuse = reuse_assumed(0.6);
    const TrafficOrigin origins[] = {
        {.workload = stream_workload(*state, everything)},
        {.trace = stream_trace(*state, chained)},
        {.workload = stream_workload(*state, plain_lengths), .reuse = &reuse}};
    for (uint64_t seed = 0; seed < 64; seed++) {
        Arena *arena = arena_child(*state);
        const Pipeline pipeline = {.origins = origins,
                                   .origin_count = 1 + seed % 3,
                                   .seed = seed,
                                   .until_ns = SECONDS(30),
                                   .from_ns = (seed & 1) != 0 ? SECONDS(9) : 0,
                                   .jitter_ns = (seed & 2) != 0 ? SECONDS(8) : 0,
                                   .passes = (seed & 4) != 0 ? 2 : 1,
                                   .rate_scale = (seed & 8) != 0 ? 1.7 : 1,
                                   .warmup_requests = (seed & 16) != 0 ? 20 : 0,
                                   .clients = (seed & 32) != 0 ? 5 : 0};
        const KvsimSource source = pipeline_source(arena, &pipeline);
        const StreamRequests requests = stream_drain(arena, source);
        assert_true(source.rewind(source.context, &(KvsimError){0}));
        stream_assert_equal(stream_drain(arena, source), requests);
        assert_survives_writing(arena, (TraceWriter){.turns_are_in_order = pipeline.jitter_ns == 0},
                                requests);
        arena_destroy(arena);
    }
}

static void a_native_file_keeps_ids_names_and_measurements(void **state)
{
    const Trace *trace = stream_trace(
        *state, "{'arrival_s': 1700000000.000000001, 'prompt_tokens': 20, 'output_tokens': 1, "
                "'hash_ids': [18446744073709551615, 0], 'hash_block_size': 16, 'replica': 0, "
                "'adapter': 'team/sql-v2', 'observed_ttft_s': 0.25, 'observed_cached_tokens': 0}\n"
                "{'arrival_s': 1700000001, 'prompt_tokens': 9, 'output_tokens': 0}\n"
                "{'arrival_s': 1700000002, 'prompt_tokens': 70, 'output_tokens': 1, 'session': "
                "'x', 'hash_ids': [5], 'hash_block_size': 16, 'adapter': '=a,b'}\n"
                "{'arrival_s': 1700000003, 'prompt_tokens': 9, 'output_tokens': 1, 'session': "
                "'y', 'segment_ids': [], 'segment_ends': [], 'observed_latency_s': 3}\n");
    const StreamRequests requests = stream_drain(*state, trace_source(*state, trace));
    const TraceWriter writer = {.trace = trace, .turns_are_in_order = true};
    assert_survives_writing(*state, writer, requests);
    assert_string_equal(
        trace_adapter_name(written(*state, writer, requests), requests.items[0].adapter),
        "team/sql-v2");
}

/* Hash ids name prompts only, and those of 100 and 300 tokens hold 1 and 4 whole blocks of 64. */
static void a_mooncake_file_keeps_what_is_shared_in_whole_blocks(void **state)
{
    const TrafficOrigin origin = {.trace = stream_trace(*state, chained)};
    const Pipeline pipeline = {.origins = &origin, .origin_count = 1};
    const Trace *mooncake =
        written(*state, (TraceWriter){.format = WRITE_MOONCAKE, .hash_block_size = 64},
                stream_drain(*state, pipeline_timed_source(*state, &pipeline)));
    const StreamRequests requests = stream_drain(*state, trace_source(*state, mooncake));
    assert_times(*state, requests, "0 13 20 26");
    assert_near(stream_best_hit_rate(*state, requests), (64 + 256) / 940.0, 1e-12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(rate_scale_divides_arrivals_and_pauses),
        ARENA_TEST(a_slice_counts_from_the_first_arrival_and_leaves_out_its_end),
        ARENA_TEST(a_slice_cuts_a_chain_at_its_estimated_times),
        ARENA_TEST(a_timed_source_puts_followers_among_the_rest),
        ARENA_TEST(the_warm_up_is_the_same_requests_at_any_rate),
        ARENA_TEST(the_clients_of_a_closed_loop_share_its_warm_up),
        ARENA_TEST(a_loop_repeats_the_times_and_shares_nothing_between_passes),
        ARENA_TEST(conversations_that_all_start_at_once_loop_one_pass_after_another),
        ARENA_TEST(a_mix_starts_its_parts_together_and_keeps_them_apart),
        ARENA_TEST(jitter_delays_each_request_uniformly_and_follows_the_seed),
        ARENA_TEST(new_arrivals_and_closed_loops_keep_conversations_whole),
        ARENA_TEST(assumed_reuse_reaches_its_share_and_changes_no_time_or_length),
        ARENA_TEST(any_mix_of_transforms_rewinds_and_survives_a_native_file),
        ARENA_TEST(a_native_file_keeps_ids_names_and_measurements),
        ARENA_TEST(a_mooncake_file_keeps_what_is_shared_in_whole_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
