/* YAML as cJSON, and its limits. */
#include <string.h>

#include "sim/base/text.h"
#include "tests/support/testing.h"
#include "traces/text/yaml.h"

static const char *as_json(Arena *arena, const char *text)
{
    cJSON *documents = NULL;
    KvsimError error;
    return yaml_parse(arena, "y", text, strlen(text), &documents, &error)
               ? json_print(arena, documents, false)
               : text_format(arena, "%s", error.message);
}

static void plain_scalars_are_typed_and_quoted_ones_are_text(void **state)
{
    assert_string_equal(
        as_json(*state, "a: 8192\nb: '8192'\nc: off\nd: ~\ne: [0.5, 4Gi, !!str 1]\n---\nf: nan\n"),
        with_quotes(*state, "[{'a':8192,'b':'8192','c':false,'d':null,'e':[0.5,'4Gi','1']},"
                            "{'f':'nan'}]"));
    cJSON *documents = NULL;
    KvsimError error;
    assert_ok(yaml_parse(*state, "y", "0.10", 4, &documents, &error), &error);
    assert_string_equal(yaml_text(documents->child), "0.10");
}

static void own_keys_win_over_merged_ones_and_later_over_earlier(void **state)
{
    assert_string_equal(
        as_json(*state, "x: &x {a: 1, b: 2}\nx: 0\ny: {<<: [*x, {b: 9, c: 3}], a: 5}\n"),
        with_quotes(*state, "[{'x':0,'y':{'a':5,'b':2,'c':3}}]"));
}

static void a_mistake_is_named_by_its_line_and_not_its_text(void **state)
{
    const char *message = as_json(*state, "a: 1\ntoken: 'hunter2\n");
    assert_contains(message, "y: line 3: not valid YAML");
    assert_null(strstr(message, "hunter2"));
    assert_contains(as_json(*state, "a: {{ .Values.a }}\n"), "helm template");
    assert_contains(as_json(*state, "a: &a [*a]\n"), "no anchor");
}

static void each_limit_is_enforced(void **state)
{
    Text laughs = {.arena = *state};
    Text towers = {.arena = *state};
    Text aliases = {.arena = *state};
    text_add(&laughs, "- &a0 [x, x]\n");
    text_add(&towers, "- &a0 [x]\n");
    text_add(&aliases, "- &a x\n");
    for (int i = 1; i <= YAML_MAX_ALIASES + 1; i++) {
        text_add(&laughs, "- &a%d [*a%d, *a%d]\n", i, i - 1, i - 1);
        text_add(&towers, "- &a%d [*a%d]\n", i, i - 1);
        text_add(&aliases, "- *a\n");
    }
    assert_contains(as_json(*state, laughs.bytes), "500000 values");
    assert_contains(as_json(*state, towers.bytes), "nested deeper");
    assert_contains(as_json(*state, aliases.bytes), "more aliases");
    const size_t bytes = (size_t)YAML_MAX_MIB << 20;
    char *brackets = memset(ARENA_ARRAY(*state, char, bytes + 2), '[', bytes);
    assert_contains(as_json(*state, brackets), "nested deeper");
    brackets[bytes] = '[';
    assert_contains(as_json(*state, brackets), "over 8 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(plain_scalars_are_typed_and_quoted_ones_are_text),
        ARENA_TEST(own_keys_win_over_merged_ones_and_later_over_earlier),
        ARENA_TEST(a_mistake_is_named_by_its_line_and_not_its_text),
        ARENA_TEST(each_limit_is_enforced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
