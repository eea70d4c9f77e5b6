/* A workload file is user input: each mistake gets a message that says where it is. */
#include "sim/base/text.h"
#include "tests/support/streams.h"

#define LENGTHS "'prompt_tokens': 100, 'output_tokens': 10, "
#define RATE "'count': 9, 'arrivals': {'rate': 1}"
#define ARRIVALS(members) LENGTHS "'count': 9, 'arrivals': {" members "}"
#define PROMPTS(value) RATE ", 'output_tokens': 1, 'prompt_tokens': " value

static const struct {
    const char *members, *message;
} mistakes[] = {
    {LENGTHS RATE ", 'prioirty': 1", "prioirty: unknown key; did you mean priority?"},
    {LENGTHS RATE ", 'count': 3", "count: is given twice"},
    {LENGTHS RATE ", 'schema': 2, 'new': 1", "later kvsim"},
    {LENGTHS RATE ", 'priority': 0.5", "priority: must be a whole number"},
    {LENGTHS "'arrivals': {'rate': 1}", "never ends"},
    {LENGTHS "'count': 9", "nothing says when requests arrive"},
    {RATE ", 'prompt_tokens': 5", "output_tokens: is missing"},
    {LENGTHS RATE ", 'lengths': [[1, 1]]", "lengths: cannot go with"},
    {RATE ", 'lengths': [[1, 1], [5]]", "lengths[1]: must be [prompt tokens"},
    {ARRIVALS("'rate': -1"), "arrivals.rate: must be from 0 to 1000000000, not -1"},
    {ARRIVALS("'rate': 1e999"), "arrivals.rate: must be from"},
    {ARRIVALS("'rate': 'fast'"), "arrivals.rate: must be a number"},
    {ARRIVALS("'rate': 1, 'process': 'poison'"), "did you mean poisson?"},
    {ARRIVALS("'rate': 1, 'cv': 2"), "the process poisson takes only"},
    {ARRIVALS("'rate': 1, 'clients': 2"), "the process closed-loop takes only"},
    {ARRIVALS("'rate': 1, 'ramp': [{'at_s': 5, 'factor': 1}, {'at_s': 4, 'factor': 1}]"),
     "arrivals.ramp[1]: is earlier"},
    {ARRIVALS("'rate': 1, 'cycle': {'amplitude': 2}"), "cycle.amplitude: must be from 0 to 1"},
    {ARRIVALS("'rate': 1, 'bursts': [{'at_s': 1}]"), "bursts[0]: a burst takes either"},
    {ARRIVALS("'rate': 1, 'bursts': [{'at_s': 1, 'factor': 2, 'duration_s': 9, 'every_s': 3}]"),
     "every_s: must be from 9"},
    {LENGTHS "'duration_s': 9, 'arrivals': {'clients': 2}", "give it a count"},
    {PROMPTS("0"), "prompt_tokens: must be from 1"},
    {PROMPTS("[5]"), "must be a number, or an object"},
    {PROMPTS("{'distributon': 'pareto'}"), "did you mean distribution?"},
    {PROMPTS("{'distribution': 'lognormal', 'sigma': 1}"), "either a mean or a median"},
    {PROMPTS("{'distribution': 'uniform', 'min': 9, 'max': 3}"), "max: must be from 9"},
    {PROMPTS("{'distribution': 'resampled', 'values': [3, null]}"), "values[1]: must be a number"},
    {PROMPTS("{'distribution': 'resampled', 'values': [3], 'weights': [0]}"), "not all be 0"},
    {LENGTHS RATE ", 'tenants': [{}, {'conversation': {'turns': 0}}]",
     "tenants[1].conversation.turns: must be from 1"},
    {LENGTHS RATE ", 'tenants': [7]", "tenants[0]: must be a JSON object"},
    {LENGTHS RATE ", 'tenants': [{'arrivals': {'rate': 2}}]", "arrivals: has no effect"},
    {LENGTHS RATE ", 'tenants': [{}, {'arrivals': {'clients': 2}}]", "closed loop cannot go with"},
    {LENGTHS RATE ", 'conversation': {'turns': 2}, 'reuse': {'hit_rate': 0.5}", "reuse: makes its"},
    {LENGTHS RATE ", 'adapters': {'count': 1e8}", "adapters.count: must be from 1"},
};

static void each_mistake_is_named_with_its_path(void **state)
{
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        Workload workload;
        KvsimError error = {.message = "accepted"};
        const bool read = stream_read_workload(
            *state, text_format(*state, "{%s}", mistakes[i].members), &workload, &error);
        assert_contains(error.message, mistakes[i].message);
        assert_false(read);
    }
}

static void the_longest_lengths_and_pauses_stay_within_the_limits(void **state)
{
    const Workload *workload = stream_workload(
        *state, "{'count': 2000, 'arrivals': {'clients': 1, 'think_s': 1e7}, 'output_tokens': 1e8, "
                "'prompt_tokens': {'distribution': 'pareto', 'min': 1e7, 'alpha': 0.1}, "
                "'system_prompts': {'tokens': 1e8}, 'conversation': {'turns': 5}}");
    const StreamRequests requests = stream_drain(*state, workload_source(*state, workload, 1));
    assert_int_equal(requests.count, 2000);
    for (size_t i = 0; i < requests.count; i++) {
        assert_int_equal(requests.items[i].prompt_tokens, KVSIM_MAX_TOKENS);
        assert_in_range(requests.items[i].arrival_ns, 0, KVSIM_MAX_TIME_NS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(each_mistake_is_named_with_its_path),
        ARENA_TEST(the_longest_lengths_and_pauses_stay_within_the_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
