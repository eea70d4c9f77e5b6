#include "models/config/module_names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"

enum {
    MAX_PATTERN_BYTES = 256,
    MAX_NAME_BYTES = 160,
    MAX_COMPARISONS = 20000000,
    REGEX_COMPARISONS = 20, /* what one use of a regular expression counts as */
    MAX_REMEMBERED = 64
};

/* What checkpoints put before "layers" and "lm_head". */
static const char *const ROOTS[] = {
    "model.", "model.language_model.", "language_model.model.", "language_model.", "backbone.", ""};

typedef struct {
    bool is_regex;
    regex_t regex;
    const char *glob; /* matches a name that has a dot at each end */
    /* A pattern with no digits gives every layer's matrix of one name the same answer. */
    bool ignores_layer;
    struct {
        const char *parents, *names;
        bool covered;
    } remembered[MAX_REMEMBERED];
    size_t remembered_count;
} ModulePattern;

/* Python's syntax, as far as POSIX has it. Back-references and counted repeats are left out, since
 * they can take the C library unbounded time. */
static bool compile_regex(Arena *arena, const char *python, regex_t *regex)
{
    Text posix = {.arena = arena};
    text_add(&posix, "^(");
    bool in_brackets = false;
    for (const char *at = python; *at != '\0'; at++) {
        const bool repeats = at > python && strchr("*+?", at[-1]) != NULL;
        if (strncmp(at, "\\d", 2) == 0) {
            text_add(&posix, "%s", in_brackets ? "0-9" : "[0-9]");
            at++;
        } else if (text_starts_with(at, "(?:")) {
            text_add(&posix, "(");
            at += 2;
        } else if (*at == '{' || text_starts_with(at, "(?") || text_starts_with(at, ")+") ||
                   (*at == '+' && repeats) || (*at == '\\' && isdigit((unsigned char)at[1]))) {
            return false;
        } else if (!repeats || (*at != '?' && *at != '*')) {
            in_brackets = *at == '[' || (in_brackets && *at != ']');
            text_add_bytes(&posix, at, 1);
        }
    }
    text_add(&posix, ")");
    return regcomp(regex, text_string(&posix), REG_EXTENDED | REG_NOSUB) == 0;
}

static const char *without_root(const char *name)
{
    const char *rest = name;
    for (size_t i = 0; i < COUNT_OF(ROOTS); i++) {
        if (text_starts_with(name, ROOTS[i])) {
            rest = MAX(rest, name + strlen(ROOTS[i]));
        }
    }
    return rest;
}

static bool covers_name(ModuleFinder *finder, const ModulePattern *pattern, const char *name)
{
    char whole[2 * MAX_NAME_BYTES];
    if (!pattern->is_regex) {
        finder->comparisons++;
        snprintf(whole, sizeof whole, ".%s.", name);
        return fnmatch(pattern->glob, whole, 0) == 0;
    }
    for (size_t i = 0; i < COUNT_OF(ROOTS); i++) {
        finder->comparisons += REGEX_COMPARISONS;
        snprintf(whole, sizeof whole, "%s%s", ROOTS[i], name);
        if (regexec(&pattern->regex, whole, 0, NULL, 0) == 0) {
            return true;
        }
    }
    return false;
}

static const char *next_word(const char *words)
{
    words += strcspn(words, " ");
    return words + (*words == ' ');
}

static bool covers_a_spelling(ModuleFinder *finder, const ModulePattern *pattern, int64_t layer,
                              const LlmMatrix *matrix)
{
    for (const char *parent = matrix->parents; *parent != '\0'; parent = next_word(parent)) {
        for (const char *leaf = matrix->names; *leaf != '\0'; leaf = next_word(leaf)) {
            char name[MAX_NAME_BYTES];
            snprintf(name, sizeof name, "layers.%d.%.*s.%.*s", (int)layer,
                     (int)strcspn(parent, " "), parent, (int)strcspn(leaf, " "), leaf);
            if (covers_name(finder, pattern, name)) {
                return true;
            }
        }
    }
    return false;
}

static bool covers_matrix(ModuleFinder *finder, ModulePattern *pattern, int64_t layer,
                          const LlmMatrix *matrix)
{
    finder->comparisons++;
    for (size_t i = 0; i < pattern->remembered_count; i++) {
        if (pattern->remembered[i].parents == matrix->parents &&
            pattern->remembered[i].names == matrix->names) {
            return pattern->remembered[i].covered;
        }
    }
    const bool covered = covers_a_spelling(finder, pattern, layer, matrix);
    if (pattern->ignores_layer && pattern->remembered_count < MAX_REMEMBERED) {
        pattern->remembered[pattern->remembered_count].parents = matrix->parents;
        pattern->remembered[pattern->remembered_count].names = matrix->names;
        pattern->remembered[pattern->remembered_count++].covered = covered;
    }
    return covered;
}

/* The whole number after a word, as in "layers.12.", or -1. */
static int64_t number_after(const char *text, const char *word)
{
    const char *at = strstr(text, word);
    if (at == NULL || strchr(text, '|') != NULL) {
        return -1;
    }
    at += strlen(word);
    at += strspn(at, "\\.");
    const size_t digits = strspn(at, "0123456789");
    /* In a regular expression, "1.*" covers layer 12 too. */
    const bool is_open = text_starts_with(text, "re:") && (at[digits] == '\0' || at[digits] == '.');
    return digits > 0 && digits < 9 && !is_open && strchr("\\.", at[digits]) != NULL
               ? strtol(at, NULL, 10)
               : -1;
}

static bool names_another_model(const char *text)
{
    static const char *const others[] = {"vision", "visual", "audio", "mtp"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (strstr(text, others[i]) != NULL && strchr(text, '|') == NULL) {
            return true;
        }
    }
    return false;
}

static void set_covered(ModuleFinder *finder, ModulePattern *pattern, int64_t only_layer,
                        WeightFormat format)
{
    Llm *llm = finder->llm;
    const int64_t end = only_layer < 0 ? llm->layer_count : MIN(only_layer + 1, llm->layer_count);
    for (int64_t i = MAX(only_layer, 0); i < end && finder->comparisons <= MAX_COMPARISONS; i++) {
        for (int32_t k = 0; k < llm->layers[i].matrix_count; k++) {
            LlmMatrix *matrix = &llm->layers[i].matrices[k];
            if (matrix->names != NULL && covers_matrix(finder, pattern, i, matrix)) {
                matrix->format = format;
            }
        }
    }
    if (covers_name(finder, pattern, "lm_head")) {
        llm->head_format = format;
    }
}

bool modules_set_format(ModuleFinder *finder, const char *text, WeightFormat format,
                        KvsimError *error)
{
    if (strnlen(text, MAX_PATTERN_BYTES) == MAX_PATTERN_BYTES) {
        return FAIL(error, "the module name \"%.60s...\" is over %d bytes long", text,
                    MAX_PATTERN_BYTES - 1);
    }
    if (names_another_model(text) || number_after(text, "experts") > 0) {
        return true;
    }
    ModulePattern pattern = {.is_regex = text_starts_with(text, "re:"),
                             .ignores_layer = strpbrk(text, "0123456789?[") == NULL};
    if (!pattern.is_regex) {
        const char *name = without_root(text);
        const size_t length = strlen(name);
        const bool ends_in_dot = length > 0 && name[length - 1] == '.';
        pattern.glob = text_format(finder->arena, "*.%s%s*", name, ends_in_dot ? "" : ".");
    } else if (!compile_regex(finder->arena, text + 3, &pattern.regex)) {
        return FAIL(error, "cannot read the module pattern \"%.100s\"", text);
    }
    set_covered(finder, &pattern, number_after(text, "layers"), format);
    if (pattern.is_regex) {
        regfree(&pattern.regex);
    }
    return finder->comparisons <= MAX_COMPARISONS ||
           FAIL(error, "it lists too many module patterns to match");
}

void modules_set_all_formats(Llm *llm, WeightFormat format)
{
    for (int64_t i = 0; i < llm->layer_count; i++) {
        for (int32_t k = 0; k < llm->layers[i].matrix_count; k++) {
            LlmMatrix *matrix = &llm->layers[i].matrices[k];
            if (llm_format_applies(llm, matrix, &format)) {
                matrix->format = format;
            }
        }
    }
}
