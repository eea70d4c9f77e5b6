/* A gate's result as GitHub's Markdown: what moved in plain view, and the rest folded away. */
#include <ctype.h>
#include <string.h>

#include "analysis/studies/compare/report.h"
#include "sim/base/text.h"

/* No mark-up, HTML, link or mention survives. */
static void add_escaped(Text *page, const char *unsafe)
{
    const char *text = terminal_safe(page->arena, unsafe);
    for (const char *at = text; *at != '\0'; at++) {
        const bool is_in_a_word =
            at > text && isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[1]);
        if (strchr("<>&", *at) != NULL) {
            text_add(page, "&%s;", *at == '<' ? "lt" : *at == '>' ? "gt" : "amp");
            continue;
        }
        text_add_bytes(page, "\\",
                       strchr("\\`*[]|~#!$", *at) != NULL || (*at == '_' && !is_in_a_word));
        text_add_bytes(page, at, 1);
        if (strchr("@#", *at) != NULL || text_starts_with(at, "://") ||
            text_starts_with(at, "ww.")) {
            text_add(page, "&#8203;"); /* a space of no width */
        }
    }
}

static void add_heading(Text *page, const cJSON *result)
{
    Text rule = {.arena = page->arena};
    text_add(page, "| Policy |");
    for (size_t i = 0; i < CHECK_COLUMNS; i++) {
        if (check_heading(result, i) != NULL) {
            text_add(page, " %s |", check_heading(result, i));
            text_add(&rule, i == COLUMN_METRIC || i == COLUMN_VERDICT ? "---|" : "---:|");
        }
    }
    text_add(page, "\n|---|%s\n", text_string(&rule));
}

static void add_row(Text *rows, const cJSON *result, const char *title, const CheckWords *words)
{
    text_add(rows, "| ");
    add_escaped(rows, title);
    for (size_t i = 0; i < CHECK_COLUMNS; i++) {
        const char *stress = words->fails && i == COLUMN_VERDICT ? "**" : "";
        if (check_heading(result, i) != NULL) {
            text_add(rows, " | %s", stress);
            add_escaped(rows, words->cells[i] != NULL ? words->cells[i] : "");
            text_add(rows, "%s", stress);
        }
    }
    text_add(rows, " |\n");
}

static void sort_rows(const cJSON *result, const cJSON *comparison, Text *moved, Text *unmoved)
{
    const char *title = comparison_title(moved->arena, comparison);
    if (cJSON_IsTrue(json_at(comparison, "missing"))) {
        add_row(moved, result, title,
                &(CheckWords){.cells = {[COLUMN_VERDICT] = "missing"}, .fails = true});
    }
    const cJSON *checks = json_at(comparison, "checks");
    const cJSON *check = NULL;
    cJSON_ArrayForEach (check, checks) {
        const CheckWords words = check_words(moved->arena, check);
        add_row(strcmp(words.verdict, "ok") != 0 ? moved : unmoved, result, title, &words);
    }
}

static void add_remarks(Text *page, const char *label, const cJSON *sentences)
{
    const cJSON *sentence = NULL;
    cJSON_ArrayForEach (sentence, sentences) {
        text_add(page, "\n> **%s:** ", label);
        add_escaped(page, cJSON_IsString(sentence) ? sentence->valuestring : "");
        text_add(page, "\n");
    }
}

const char *compare_markdown(Arena *arena, const cJSON *result)
{
    Text page = {.arena = arena};
    Text moved = {.arena = arena};
    Text unmoved = {.arena = arena};
    const cJSON *comparisons = json_at(result, "comparisons");
    const cJSON *comparison = NULL;
    cJSON_ArrayForEach (comparison, comparisons) {
        sort_rows(result, comparison, &moved, &unmoved);
    }
    text_add(&page, "### kvsim compare\n\n");
    add_escaped(&page, json_string_at(result, "summary", ""));
    text_add(&page, "\n");
    add_remarks(&page, "Warning", json_at(result, "warnings"));
    add_remarks(&page, "Note", json_at(result, "notes"));
    if (moved.length > 0) {
        text_add(&page, "\n");
        add_heading(&page, result);
        text_add(&page, "%s", moved.bytes);
    }
    if (unmoved.length > 0) {
        text_add(&page, "\n<details><summary>Within tolerance</summary>\n\n");
        add_heading(&page, result);
        text_add(&page, "%s\n</details>\n", unmoved.bytes);
    }
    return text_string(&page);
}
