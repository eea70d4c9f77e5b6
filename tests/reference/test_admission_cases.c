/* Admission control and its clients, worked out from the rules. A block is 4 tokens, and a step
 * takes a second, so a request that never waits lasts as many seconds as it has output tokens. */
#include "sim/base/text.h"
#include "tests/reference/worked.h"

/* A letter for each request: completed, refused, timed out, or something else. */
static const char *ends(Arena *arena, const Trial *trial)
{
    const TrialReplay replay = trial_replay(arena, trial);
    Text text = {.arena = arena};
    for (int32_t i = 0; i < trial->count; i++) {
        const KvsimEnd end = replay.outcomes[i].end;
        const char *other = end == KVSIM_TIMED_OUT ? "t" : "?";
        text_add(&text, "%s", end == KVSIM_COMPLETED ? "c" : end == KVSIM_REFUSED ? "r" : other);
    }
    return text_string(&text);
}

static void add_at(Arena *arena, Trial *trial, const double *arrivals_s, size_t count,
                   int32_t output_tokens)
{
    for (size_t i = 0; i < count; i++) {
        trial_add(arena, trial, arrivals_s[i], 4, output_tokens);
    }
}

#define ADD_AT(trial, output_tokens, ...)                                                          \
    add_at(*state, trial, (const double[]){__VA_ARGS__},                                           \
           COUNT_OF(((const double[]){__VA_ARGS__})), output_tokens)

static void concurrency_cap_counts_the_whole_fleet_and_refuses_at_once(void **state)
{
    Trial trial = trial_of(100);
    trial.config.fleet.replicas = 3;
    trial.config.fleet.door.max_concurrency = 2;
    ADD_AT(&trial, 5, 0, 1, 4.9, 5, 5); /* the first ends at 5 s */
    assert_string_equal(ends(*state, &trial), "ccrcr");
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_int_equal(replay.outcomes[2].finish_ns, replay.outcomes[2].arrival_ns);
    assert_int_equal(replay.result->requests.offered, 5);
    assert_int_equal(replay.result->requests.rejected, 2);
    assert_int_equal(replay.result->fleet.refusals[KVSIM_REFUSED_CONCURRENCY], 2);
}

/* The follower comes at 5 s, just as the last request's replica fails, and stands before it. */
static void request_that_is_routed_again_keeps_its_place_under_the_cap(void **state)
{
    Trial trial = trial_of(100);
    trial.config.fleet = (KvsimFleet){
        .replicas = 2,
        .door.max_concurrency = 1,
        .events = &(KvsimReplicaEvent){5 * NS_PER_S, KVSIM_REPLICA_FAILS, 1},
        .event_count = 1,
    };
    ADD_AT(&trial, 1, 0, 0);
    trial.requests[1].follows = true;
    trial.requests[1].think_ns = 4 * NS_PER_S;
    ADD_AT(&trial, 10, 2);
    assert_string_equal(ends(*state, &trial), "crc");
}

static void queue_limit_counts_only_those_who_wait(void **state)
{
    Trial trial = trial_of(100);
    trial.config.engine.max_num_seqs = 1;
    trial.config.fleet.door.max_queued_requests = 2;
    ADD_AT(&trial, 5, 0, 1, 2, 3, 5.5, 6); /* the second starts at 5 s */
    assert_string_equal(ends(*state, &trial), "cccrcr");
}

static void bucket_allows_a_burst_and_then_its_rate(void **state)
{
    Trial trial = trial_of(100);
    trial.config.fleet.door = (KvsimFrontDoor){.bucket_per_s = 0.5, .bucket_size = 2};
    ADD_AT(&trial, 1, 0, 0, 0, 1.9, 2, 3, 100, 100, 100);
    assert_string_equal(ends(*state, &trial), "ccrrcrccr");
}

static void prompt_larger_than_the_bucket_passes_when_it_is_full_and_leaves_a_debt(void **state)
{
    Trial trial = trial_of(100);
    trial.config.fleet.door =
        (KvsimFrontDoor){.bucket_per_s = 10, .bucket_size = 20, .bucket_counts_tokens = true};
    trial_add(*state, &trial, 0, 56, 1); /* leaves -36, which is 4 after 4 s */
    ADD_AT(&trial, 1, 3.9, 4);
    assert_string_equal(ends(*state, &trial), "crc");
}

/* Of a cap of 4 with half in reserve, the three classes may use 4, 3 and 2. */
static void less_urgent_classes_are_shed_first(void **state)
{
    Trial trial = trial_of(100);
    trial.config.fleet.door = (KvsimFrontDoor){.max_concurrency = 4, .priority_reserve = 0.5};
    const int32_t priorities[] = {-1, 5, 9, 5, 5, -1, -1};
    for (size_t i = 0; i < COUNT_OF(priorities); i++) {
        trial_add(*state, &trial, (double)i, 4, 20)->priority = priorities[i];
    }
    assert_string_equal(ends(*state, &trial), "ccrcrcr");
    const KvsimResult *result = trial_replay(*state, &trial).result;
    assert_int_equal(result->class_count, 3);
    assert_int_equal(result->classes[0].requests.completed, 2);
    assert_int_equal(result->classes[2].requests.rejected, 1);
}

/* Refused at 0, 1 and 3 s; the place is free from 5 s, and the fourth attempt comes at 7. */
static void retries_back_off_doubling_and_are_timed_from_the_first_attempt(void **state)
{
    Trial trial = trial_of(100);
    trial.config.fleet.door.max_concurrency = 1;
    trial.config.fleet.clients = (KvsimClients){.retries = 3, .back_off_ns = NS_PER_S};
    trial.config.slo.ttft_ns = 2 * NS_PER_S;
    ADD_AT(&trial, 5, 0, 0);
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[1], 8, 12, 0, 0);
    assert_int_equal(replay.outcomes[1].attempt, 3);
    assert_near(replay.result->ttft_s.max, 8, 1e-9);
    assert_int_equal(replay.result->requests.offered, 2);
    assert_int_equal(replay.result->requests.retried, 3);
    assert_int_equal(replay.result->requests.within_slo, 1);
    trial.config.fleet.clients.retries = 2;
    assert_string_equal(ends(*state, &trial), "cr");
}

static void bucket_tells_the_client_when_to_return(void **state)
{
    Trial trial = trial_of(100);
    trial.config.fleet.door = (KvsimFrontDoor){.bucket_per_s = 0.1, .bucket_size = 1};
    trial.config.fleet.clients = (KvsimClients){.retries = 1, .back_off_ns = NS_PER_S};
    ADD_AT(&trial, 1, 0, 3);
    assert_served(trial_replay(*state, &trial).outcomes[1], 11, 11, 0, 0);
    trial.config.fleet.clients.jitter = 0.5; /* up to half of the 7 s more */
    const double finish_s = ns_to_s(trial_replay(*state, &trial).outcomes[1].finish_ns);
    assert_true(finish_s > 11 && finish_s < 14.5);
}

static void request_that_can_never_fit_is_not_retried(void **state)
{
    Trial trial = trial_of(2);
    trial.config.fleet.clients.retries = 3;
    trial_add(*state, &trial, 0, 40, 1);
    assert_int_equal(trial_replay(*state, &trial).result->requests.retried, 0);
}

/* The first is cancelled at 4 s, after 4 tokens. The second then ends just in time. */
static void timeout_cancels_a_request_and_frees_its_place(void **state)
{
    Trial trial = trial_of(100);
    trial.config.engine.max_num_seqs = 1;
    trial.config.fleet.clients.timeout_ns = 4 * NS_PER_S;
    trial_add(*state, &trial, 0, 4, 100);
    trial_add(*state, &trial, 2, 4, 2);
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_int_equal(replay.outcomes[0].end, KVSIM_TIMED_OUT);
    assert_int_equal(replay.outcomes[0].finish_ns, 4 * NS_PER_S);
    assert_served(replay.outcomes[1], 5, 6, 0, 0);
    assert_int_equal(replay.result->requests.timed_out, 1);
    assert_int_equal(replay.result->output_tokens, 2);
    trial.config.fleet.clients.retries = 2;
    assert_int_equal(trial_replay(*state, &trial).result->requests.retried, 2);
}

/* It holds 5 of 100 blocks for the half second that the run lasts. */
static void blocks_count_as_used_until_a_timeout_in_the_middle_of_a_step(void **state)
{
    Trial trial = trial_of(100);
    trial.config.fleet.clients.timeout_ns = NS_PER_S / 2;
    trial_add(*state, &trial, 0, 20, 1);
    assert_near(trial_replay(*state, &trial).result->block_utilization_mean, 0.05, 1e-9);
}

/* The second request's 10 blocks are locked for the last quarter of one of the two steps. */
static void blocks_count_as_reserved_from_an_arrival_in_the_middle_of_a_step(void **state)
{
    Trial trial = trial_of(100);
    trial.config.policy = "lru:allocation=at-arrival";
    trial_add(*state, &trial, 0, 4, 1);
    trial_add(*state, &trial, 0.75, 40, 1);
    assert_near(trial_replay(*state, &trial).result->reserved_share, 0.1 * 0.25 / 2, 1e-9);
}

/* Four tokens a step: the first attempt computes 12 of the 20 before it is cancelled. */
static void retry_reuses_what_it_left_but_that_is_no_hit(void **state)
{
    Trial trial = trial_of(100);
    trial.config.engine.max_num_batched_tokens = 4;
    trial.config.fleet.clients =
        (KvsimClients){.timeout_ns = s_to_ns(2.5), .retries = 1, .back_off_ns = s_to_ns(1.5)};
    trial_add(*state, &trial, 0, 20, 1);
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[0], 6, 6, 0, 0);
    assert_int_equal(replay.result->cached_tokens, 0);
}

/* ---- The watermark controller ---- */

/* Of 20 blocks, the first request holds 13 from 0 s, 14 from 4 s, and so on: free blocks fall under
 * 6 at 8 s and under 4 at 16 s. It ends at 24 s. */
static Trial shrinking_pool(Arena *arena, double reaction_s)
{
    Trial trial = trial_of(20);
    trial.config.fleet.door.watermarks = (KvsimWatermarks){6, 4, 10, s_to_ns(reaction_s)};
    trial_add(arena, &trial, 0, 49, 24);
    return trial;
}

static void marks_tighten_then_refuse_harder_then_recover(void **state)
{
    Trial trial = shrinking_pool(*state, 0);
    ADD_AT(&trial, 1, 0.5, 8.5, 16.5, 23.9, 24);
    assert_string_equal(ends(*state, &trial), "ccrrrc");
    const KvsimFleetResult fleet = trial_replay(*state, &trial).result->fleet;
    assert_int_equal(fleet.refusals[KVSIM_REFUSED_LOW_WATER], 1);
    assert_int_equal(fleet.refusals[KVSIM_REFUSED_EMERGENCY], 2);
    assert_near(fleet.low_water_s, 8, 0.11);
    assert_near(fleet.emergency_s, 8, 0.11);
}

static void marks_act_only_after_the_reaction_time(void **state)
{
    Trial trial = shrinking_pool(*state, 3);
    ADD_AT(&trial, 1, 10.5, 11.5, 26.9, 27);
    assert_string_equal(ends(*state, &trial), "ccrrc");
}

/* Two requests leave 5 blocks free, and 7 once the smaller has ended, at 2 s. */
static Trial between_the_watermarks(Arena *arena, int64_t recovery_blocks)
{
    Trial trial = trial_of(20);
    trial.config.fleet.door.watermarks = (KvsimWatermarks){6, 2, recovery_blocks, 0};
    trial_add(arena, &trial, 0, 49, 4);
    trial_add(arena, &trial, 0, 5, 2);
    return trial;
}

static void low_water_holds_the_number_in_flight_until_the_recovery_mark(void **state)
{
    Trial trial = between_the_watermarks(*state, 8);
    ADD_AT(&trial, 1, 1.5, 2.5, 2.6);
    assert_string_equal(ends(*state, &trial), "ccrcr");
    trial.config.fleet.door.watermarks.recovery_blocks = 7;
    assert_string_equal(ends(*state, &trial), "ccrcc");
}

static void low_water_sheds_low_priority_altogether(void **state)
{
    Trial trial = between_the_watermarks(*state, 8);
    ADD_AT(&trial, 1, 2.5, 2.6, 10);
    trial.requests[2].priority = trial.requests[4].priority = 1;
    assert_string_equal(ends(*state, &trial), "ccrcc");
}

static void idle_cached_blocks_count_as_free(void **state)
{
    Trial trial = trial_of(20);
    trial.config.fleet.door.watermarks = (KvsimWatermarks){6, 4, 10, 0};
    trial_add_named(*state, &trial, 0, 80, 1, "abcdefghijklmnopqrst");
    ADD_AT(&trial, 1, 0.5, 1.5);
    assert_string_equal(ends(*state, &trial), "crc");
}

static void marks_spare_the_replica_that_has_room(void **state)
{
    Trial trial = shrinking_pool(*state, 0);
    trial.config.fleet.replicas = 2;
    ADD_AT(&trial, 1, 17, 19, 21);
    assert_string_equal(ends(*state, &trial), "ccrc");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(concurrency_cap_counts_the_whole_fleet_and_refuses_at_once),
        ARENA_TEST(request_that_is_routed_again_keeps_its_place_under_the_cap),
        ARENA_TEST(queue_limit_counts_only_those_who_wait),
        ARENA_TEST(bucket_allows_a_burst_and_then_its_rate),
        ARENA_TEST(prompt_larger_than_the_bucket_passes_when_it_is_full_and_leaves_a_debt),
        ARENA_TEST(less_urgent_classes_are_shed_first),
        ARENA_TEST(retries_back_off_doubling_and_are_timed_from_the_first_attempt),
        ARENA_TEST(bucket_tells_the_client_when_to_return),
        ARENA_TEST(request_that_can_never_fit_is_not_retried),
        ARENA_TEST(blocks_count_as_used_until_a_timeout_in_the_middle_of_a_step),
        ARENA_TEST(blocks_count_as_reserved_from_an_arrival_in_the_middle_of_a_step),
        ARENA_TEST(retry_reuses_what_it_left_but_that_is_no_hit),
        ARENA_TEST(timeout_cancels_a_request_and_frees_its_place),
        ARENA_TEST(marks_tighten_then_refuse_harder_then_recover),
        ARENA_TEST(marks_act_only_after_the_reaction_time),
        ARENA_TEST(low_water_holds_the_number_in_flight_until_the_recovery_mark),
        ARENA_TEST(low_water_sheds_low_priority_altogether),
        ARENA_TEST(idle_cached_blocks_count_as_free),
        ARENA_TEST(marks_spare_the_replica_that_has_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
