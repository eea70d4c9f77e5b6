/* Eviction by expected reuse, on traces whose best hit rate can be worked out. */
#include "sim/base/hash.h"
#include "sim/policies/reuse/hazard.h"
#include "tests/unit/prompts.h"

enum {
    BLOCKS = 8, /* of each prompt */
    RETURN_S = 40,
    PHASE_S = 1500
};

static double hit_rate(Arena *arena, StreamRequests prompts, const char *policy,
                       int64_t prompts_held)
{
    const CacheCounts counts = prompts_replay(arena, prompts, policy, prompts_held * BLOCKS);
    return (double)counts.cached_tokens / (double)counts.prompt_tokens;
}

static void worth_is_hits_over_block_seconds_up_to_the_best_horizon(void **state)
{
    /* Half of all prefixes return, evenly between 8 s and 11.3 s. The rest wait on for ever. */
    Hazard *hazard = ARENA_NEW(*state, Hazard);
    hazard_init(hazard, 1000);
    const Traits traits = {0};
    const int32_t due = age_bin_of(8 * NS_PER_S);
    for (int32_t i = 0; i < 2000; i++) {
        const bool returns = i % 2 == 0;
        for (int32_t bin = 0; bin <= (returns ? due : due + 4); bin++) {
            const bool now = returns && bin == due;
            hazard_learn(hazard, &traits, &(Passage){bin, now ? 0.5F : 1, now ? 1 : 0, 1});
        }
    }
    hazard_review(hazard, 0);
    const double held_in_bin_s = 0.75 * 3.31;
    assert_near(hazard_worth(hazard, &traits, 0), 0.5 / (8 + held_in_bin_s), 0.005);
    assert_near(hazard_worth(hazard, &traits, 8 * NS_PER_S), 0.5 / held_in_bin_s, 0.02);
    assert_near(hazard_worth(hazard, &traits, 12 * NS_PER_S), 0, 0.001);
}

static void age_bins_meet_at_their_starts(void **state)
{
    (void)state;
    assert_int_equal(age_bin_of(0), 0);
    for (int32_t bin = 1; bin < AGE_BINS; bin++) {
        assert_int_equal(age_bin_of(age_bin_start_ns(bin)), bin);
        assert_int_equal(age_bin_of(age_bin_start_ns(bin) - 1), bin - 1);
    }
    assert_int_equal(age_bin_of(KVSIM_MAX_TIME_NS), AGE_BINS - 1);
}

typedef void Mark(KvsimRequest *request, bool marked);

static void mark_by_output(KvsimRequest *request, bool marked)
{
    request->output_tokens = marked ? 400 : 10;
}

static void mark_by_adapter(KvsimRequest *request, bool marked)
{
    request->adapter = marked ? 7 : 0;
}

static void mark_by_priority(KvsimRequest *request, bool marked)
{
    request->priority = marked;
}

static void mark_by_nothing(KvsimRequest *request, bool marked)
{
    (void)request, (void)marked;
}

/* Each second has a prompt that returns once, one that never does, and a return. From `flip_s` on,
 * the mark is on the other kind. Only the last third of `end_s` is counted. */
static StreamRequests two_kinds(Arena *arena, Mark *mark, int64_t flip_s, int64_t end_s)
{
    StreamRequests prompts = {0};
    for (int64_t second = 0; second < end_s; second++) {
        const double time_s = (double)second;
        const uint64_t returning = hash_mix((uint64_t)second) % 2;
        for (uint64_t i = 0; i < 2; i++) {
            const uint64_t id = 2 * (uint64_t)second + (i == returning);
            mark(prompts_add(arena, &prompts, time_s, id, BLOCKS),
                 (i == returning) == (second < flip_s));
        }
        const int64_t first_s = second - RETURN_S;
        if (first_s >= 0) {
            mark(prompts_add(arena, &prompts, time_s, 2 * (uint64_t)first_s + 1, BLOCKS),
                 first_s < flip_s);
        }
    }
    for (size_t i = 0; i < prompts.count; i++) {
        prompts.items[i].warmup = i < prompts.count * 2 / 3;
    }
    return prompts;
}

/* 50 prompts hold the 40 that are due, for the ceiling of a third. LRU would need 120. */
static void it_learns_which_requests_return_from_each_signal(void **state)
{
    Mark *const marks[] = {mark_by_output, mark_by_adapter, mark_by_priority};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const StreamRequests prompts = two_kinds(*state, marks[i], PHASE_S, PHASE_S);
        assert_near(hit_rate(*state, prompts, "lru", 50), 0, 0);
        assert_near(hit_rate(*state, prompts, "predictive", 50), 1.0 / 3, 0.02);
    }
}

static void without_a_signal_it_cannot_tell_which_will_return(void **state)
{
    /* 80 first visits are due at a time, half of them in vain, and 50 fit. */
    const StreamRequests prompts = two_kinds(*state, mark_by_nothing, PHASE_S, PHASE_S);
    assert_near(hit_rate(*state, prompts, "predictive", 50), 50.0 / 80 / 3, 0.04);
}

static void it_follows_a_workload_whose_signal_turns_round(void **state)
{
    const StreamRequests prompts = two_kinds(*state, mark_by_output, PHASE_S, 2 * (int64_t)PHASE_S);
    assert_near(hit_rate(*state, prompts, "predictive", 50), 1.0 / 3, 0.02);
    /* Counted from the turn itself, a short memory does better than an endless one. */
    const StreamRequests turning = two_kinds(*state, mark_by_output, PHASE_S, PHASE_S * 3 / 2);
    assert_true(hit_rate(*state, turning, "predictive:reuse_memory=16", 50) >
                hit_rate(*state, turning, "predictive:reuse_memory=1000000", 50) + 0.02);
}

static void it_keeps_part_of_a_loop_that_is_too_long_for_lru(void **state)
{
    StreamRequests prompts = {0};
    for (uint64_t i = 0; i < 3000; i++) {
        prompts_add(*state, &prompts, (double)i, i % 100, BLOCKS)->warmup = i < 1000;
    }
    assert_near(hit_rate(*state, prompts, "predictive", 60), 0.6, 0.03);
    assert_near(hit_rate(*state, prompts, "predictive:learn_reuse=off", 60), 0, 0);
    /* A history shorter than the loop never sees a return. */
    assert_near(hit_rate(*state, prompts, "predictive:reuse_history=16", 6), 0, 0.01);
    assert_near(hit_rate(*state, prompts, "predictive", 6), 0.06, 0.01);
}

static StreamRequests hot_scan_hot(Arena *arena, uint64_t hot_prompts, double gap_s)
{
    StreamRequests prompts = {0};
    for (uint64_t i = 0; i < 1500; i++) {
        const bool scanning = i >= 600 && i < 900;
        const uint64_t hot = (i < 600 ? 10000 : 20000) + hash_mix(i) % hot_prompts;
        prompts_add(arena, &prompts, (double)i * gap_s, scanning ? i : hot, BLOCKS);
    }
    return prompts;
}

static void a_scan_and_a_new_hot_set_cost_it_no_more_than_lru(void **state)
{
    const double gaps_s[] = {0, 0.01, 1};
    for (size_t gap = 0; gap < COUNT_OF(gaps_s); gap++) {
        for (int64_t hot = 1; hot <= 36; hot *= 6) {
            const StreamRequests prompts = hot_scan_hot(*state, (uint64_t)hot, gaps_s[gap]);
            for (int64_t held = hot; held <= 4 * hot; held *= 2) {
                assert_true(hit_rate(*state, prompts, "predictive", held) >=
                            hit_rate(*state, prompts, "lru", held) - 0.005);
            }
        }
    }
}

static void the_values_of_ids_tell_it_nothing(void **state)
{
    const StreamRequests prompts = hot_scan_hot(*state, 20, 1);
    const double before = hit_rate(*state, prompts, "predictive", 10);
    for (size_t i = 0; i < prompts.count; i++) {
        KvsimSegment *segment = (KvsimSegment *)prompts.items[i].segments;
        segment->id = hash_mix(segment->id);
    }
    assert_near(hit_rate(*state, prompts, "predictive", 10), before, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(worth_is_hits_over_block_seconds_up_to_the_best_horizon),
        ARENA_TEST(age_bins_meet_at_their_starts),
        ARENA_TEST(it_learns_which_requests_return_from_each_signal),
        ARENA_TEST(without_a_signal_it_cannot_tell_which_will_return),
        ARENA_TEST(it_follows_a_workload_whose_signal_turns_round),
        ARENA_TEST(it_keeps_part_of_a_loop_that_is_too_long_for_lru),
        ARENA_TEST(a_scan_and_a_new_hot_set_cost_it_no_more_than_lru),
        ARENA_TEST(the_values_of_ids_tell_it_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
