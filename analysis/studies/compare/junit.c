/* A gate's result as JUnit XML: one suite, with a test case for each policy and metric. */
#include <string.h>

#include "analysis/studies/compare/report.h"

/* XML has no way to write a control character, broken UTF-8, U+FFFE or U+FFFF. */
static const char *xml_escaped(Arena *arena, const char *unsafe)
{
    static const char special[] = "<>&\"'";
    static const char *const entities[] = {"lt", "gt", "amp", "quot", "apos"};
    Text text = {.arena = arena};
    for (const char *at = terminal_safe(arena, unsafe); *at != '\0'; at++) {
        const char *found = strchr(special, *at);
        if (found != NULL) {
            text_add(&text, "&%s;", entities[found - special]);
        } else if (strncmp(at, "\xEF\xBF\xBE", 3) == 0 || strncmp(at, "\xEF\xBF\xBF", 3) == 0) {
            text_add(&text, "&#xFFFD;");
            at += 2;
        } else {
            text_add_bytes(&text, at, 1);
        }
    }
    return text_string(&text);
}

static void add_case(Text *xml, const char *title, const CheckWords *words)
{
    Arena *arena = xml->arena;
    text_add(xml, "    <testcase classname=\"%s\" name=\"%s\"", xml_escaped(arena, title),
             xml_escaped(arena, words->metric));
    if (!words->fails) {
        text_add(xml, "/>\n");
        return;
    }
    const char *sentence = xml_escaped(arena, words->sentence);
    text_add(xml, ">\n      <failure type=\"%s\" message=\"%s\">%s</failure>\n    </testcase>\n",
             xml_escaped(arena, words->verdict), sentence, sentence);
}

static void add_cases(Text *xml, const cJSON *comparison)
{
    const char *title = comparison_title(xml->arena, comparison);
    if (cJSON_IsTrue(json_at(comparison, "missing"))) {
        add_case(xml, title,
                 &(CheckWords){.metric = "policy",
                               .verdict = "missing",
                               .sentence = "the policy is missing from the new result",
                               .fails = true});
    }
    const cJSON *checks = json_at(comparison, "checks");
    const cJSON *check = NULL;
    cJSON_ArrayForEach (check, checks) {
        const CheckWords words = check_words(xml->arena, check);
        add_case(xml, title, &words);
    }
}

static void add_sentences(Text *xml, const cJSON *sentences)
{
    const cJSON *sentence = NULL;
    cJSON_ArrayForEach (sentence, sentences) {
        text_add(xml, "\n%s",
                 xml_escaped(xml->arena, cJSON_IsString(sentence) ? sentence->valuestring : ""));
    }
}

const char *compare_junit(Arena *arena, const cJSON *result)
{
    const GateCounts counts = gate_counts(arena, result);
    const char *totals =
        text_format(arena, "name=\"kvsim compare\" tests=\"%zu\" failures=\"%zu\" errors=\"0\"",
                    counts.checks, counts.failures);
    Text xml = {.arena = arena};
    text_add(&xml,
             "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n  <testsuite %s>\n",
             totals, totals);
    const cJSON *comparisons = json_at(result, "comparisons");
    const cJSON *comparison = NULL;
    cJSON_ArrayForEach (comparison, comparisons) {
        add_cases(&xml, comparison);
    }
    text_add(&xml, "    <system-out>%s", xml_escaped(arena, json_string_at(result, "summary", "")));
    add_sentences(&xml, json_at(result, "warnings"));
    add_sentences(&xml, json_at(result, "notes"));
    text_add(&xml, "</system-out>\n  </testsuite>\n</testsuites>\n");
    return text_string(&xml);
}
