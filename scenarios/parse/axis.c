#include "scenarios/parse/axis.h"

#include <math.h>
#include <string.h>

#include "scenarios/parse/quantity.h"
#include "scenarios/parse/value.h"
#include "scenarios/parse/words.h"
#include "sim/base/hash.h"
#include "sim/base/map.h"
#include "sim/base/text.h"

#define ROUNDING_SLACK 1e-9

typedef struct {
    double first, last, step;
    bool multiplies;
} Range;

typedef VECTOR(const char *) Pieces;

static Pieces split_outside_brackets(Arena *arena, const char *text, char separator)
{
    Pieces pieces = {0};
    int64_t depth = 0;
    for (const char *at = text;; at++) {
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        if (*at == '\0' || (*at == separator && depth <= 0)) {
            VECTOR_PUSH(arena, &pieces, trimmed_copy(arena, text, at));
            text = at + 1;
        }
        if (*at == '\0') {
            return pieces;
        }
    }
}

static Pieces items_of(Arena *arena, const Option *option, const char *value)
{
    return split_outside_brackets(arena, value, option_takes_many(option) ? '+' : '\0');
}

static bool number_of(Arena *arena, const Option *option, const char *text, double *number,
                      KvsimError *error)
{
    const Option unbounded = {
        .type = option->type, .unit = option->unit, .min = -1e18, .max = 1e18};
    OptionValues values = {0};
    if (!values_from_text(arena, &unbounded, text, NULL, &values, error)) {
        return false;
    }
    *number = values.items[0].number;
    return true;
}

static bool parse_range(Arena *arena, const Option *option, const char *text, Range *range,
                        KvsimError *error)
{
    const char *dots = strstr(text, "..");
    const char *end = dots + strcspn(dots, ":");
    *range = (Range){.step = 1, .multiplies = end[0] == ':' && end[1] == 'x'};
    if (!number_of(arena, option, trimmed_copy(arena, text, dots), &range->first, error) ||
        !number_of(arena, option, trimmed_copy(arena, dots + 2, end), &range->last, error)) {
        return false;
    }
    if (range->last < range->first) {
        return FAIL(error, "a range goes up: write its lower end first");
    }
    if (*end == '\0') {
        return (option->type <= OPTION_NUMBER && range->first == floor(range->first) &&
                range->last == floor(range->last)) ||
               FAIL(error, "give the range a step, as in %.60s:STEP, or a factor, as in :x2", text);
    }
    if (range->multiplies) {
        return quantity_parse(OPTION_NUMBER, end + 2, &range->step, error) &&
               ((range->step > 1 && range->first > 0) ||
                FAIL(error, "a range with a factor starts above 0, and the factor is above 1"));
    }
    return number_of(arena, option, end + 1, &range->step, error) &&
           (range->step > 0 || FAIL(error, "the step of a range must be above 0"));
}

static const char *spell_number(Arena *arena, const Option *option, double number)
{
    if (option->type == OPTION_BYTES) {
        return text_format(arena, "%.0fB", number);
    }
    return text_format(arena, option->type == OPTION_INTEGER ? "%.0f" : "%.12g", number);
}

static bool add_range(Arena *arena, Axis *axis, const char *text, KvsimError *error)
{
    Range range;
    if (!parse_range(arena, axis->option, text, &range, error)) {
        return false;
    }
    const double steps = range.multiplies ? log(range.last / range.first) / log(range.step)
                                          : (range.last - range.first) / range.step;
    if (steps + (double)axis->values.count >= MAX_POINTS) {
        return FAIL(error, "that is more than %d values; take a longer step", MAX_POINTS);
    }
    const char *previous = "";
    double product = range.first;
    for (int i = 0; i <= (int)(steps + ROUNDING_SLACK); i++) {
        const char *value = spell_number(arena, axis->option,
                                         range.multiplies ? product : range.first + i * range.step);
        if (strcmp(value, previous) != 0) { /* a small factor rounds to one integer twice */
            VECTOR_PUSH(arena, &axis->values, value);
        }
        previous = value;
        product *= range.step;
    }
    return true;
}

static bool add_values(Arena *arena, Axis *axis, const char *list, KvsimError *error)
{
    const Pieces pieces = split_outside_brackets(arena, list, ',');
    for (size_t i = 0; i < pieces.count; i++) {
        const char *piece = pieces.items[i];
        if (option_is_numeric(axis->option) && strstr(piece, "..") != NULL) {
            if (!add_range(arena, axis, piece, error)) {
                return false;
            }
        } else if (option_is_numeric(axis->option) && strchr(piece, ':') != NULL) {
            return FAIL(error, "write a range as FIRST..LAST:STEP");
        } else {
            VECTOR_PUSH(arena, &axis->values, piece);
        }
    }
    return true;
}

/* Checks a value, respells it so that it means the same from any folder, and gives a hash that is
 * equal for 1GiB and 1024MiB. */
static bool settle_value(Arena *arena, const Option *option, const char *folder, const char **value,
                         uint64_t *hash, KvsimError *error)
{
    const Pieces items = items_of(arena, option, *value);
    OptionValues parsed = {0};
    for (size_t i = 0; i < items.count; i++) {
        if (!values_from_text(arena, option, items.items[i], folder, &parsed, error)) {
            return false;
        }
    }
    Text settled = {.arena = arena};
    for (size_t i = 0;
         i < parsed.count && (option_may_name_file(option) || option->type == OPTION_JSON); i++) {
        const OptionValue *item = &parsed.items[i];
        text_add(&settled, "%s%s", i > 0 ? "+" : "",
                 item->text != NULL ? item->text : json_print(arena, item->json, false));
    }
    *value = settled.length > 0 ? settled.bytes : *value;
    cJSON *meaning = json_object(arena);
    values_to_json(arena, option, &parsed, meaning, "");
    const char *printed = json_print(arena, meaning, false);
    *hash = hash_text(printed, strlen(printed));
    return true;
}

static bool settle_values(Arena *arena, Axis *axis, const char *folder, KvsimError *error)
{
    Map seen = {0};
    Text all = {.arena = arena};
    for (size_t i = 0; i < axis->values.count; i++) {
        uint64_t hash = 0;
        const char **value = &axis->values.items[i];
        if (!settle_value(arena, axis->option, folder, value, &hash, error)) {
            return false;
        }
        if (map_find(&seen, hash) != NULL) {
            return FAIL(error, "%.60s comes twice", *value);
        }
        map_put(arena, &seen, hash);
        text_add(&all, "%s%s", i > 0 ? "," : "", *value);
    }
    if (option_may_name_file(axis->option) || axis->option->type == OPTION_JSON) {
        axis->text = text_format(arena, "%s=%s", axis->option->name, text_string(&all));
    }
    return true;
}

static bool parse_parts(Arena *arena, const Scenario *scenario, const OptionValue *vary, Axis *axis,
                        KvsimError *error)
{
    const char *equals = strchr(vary->text, '=');
    if (equals == NULL) {
        return FAIL(error, "write it as OPTION=A,B,C or OPTION=FIRST..LAST:STEP");
    }
    const char *name = trimmed_copy(arena, vary->text + strspn(vary->text, "-"), equals);
    *axis = (Axis){.option = scenario_option(scenario, name, error), .text = vary->text};
    if (axis->option == NULL) {
        return false;
    }
    if ((axis->option->flags & OPTION_NO_ECHO) != 0 || option_is_named(axis->option, "vary")) {
        return FAIL(error, "--%s is no setting of the simulation, so it cannot be varied",
                    axis->option->name);
    }
    return add_values(arena, axis, equals + 1, error) &&
           settle_values(arena, axis, vary->folder, error);
}

bool axis_parse(Arena *arena, const Scenario *scenario, const OptionValue *vary, Axis *axis,
                KvsimError *error)
{
    if (!parse_parts(arena, scenario, vary, axis, error)) {
        error_prefix(error, "--vary %.60s", vary->text);
        return false;
    }
    return true;
}

bool axis_apply(Arena *arena, const Axis *axis, const char *value, Scenario *scenario,
                KvsimError *error)
{
    const Pieces items = items_of(arena, axis->option, value);
    for (size_t i = 0; i < items.count; i++) {
        if (!(i == 0 ? scenario_set : scenario_add)(scenario, axis->option->name, items.items[i],
                                                    error)) {
            return false;
        }
    }
    return true;
}
