#include "sim/base/settings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "sim/base/text.h"

const char *settings_name(Arena *arena, const char *text)
{
    return text_copy(arena, text, strcspn(text, ":"));
}

bool settings_split(Arena *arena, const char *text, KeyValues *settings, KvsimError *error)
{
    size_t count = 0;
    char **pieces = text_split(arena, text, ':', &count) + 1;
    KeyValue *items = ARENA_ARRAY(arena, KeyValue, --count);
    for (size_t i = 0; i < count; i++) {
        char *equals = strchr(pieces[i], '=');
        if (equals == NULL) {
            return FAIL(error, "write each setting as :key=value");
        }
        *equals = '\0';
        items[i] = (KeyValue){pieces[i], equals + 1};
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (strcmp(pieces[earlier], pieces[i]) == 0) {
                return FAIL(error, "%.80s is set twice", pieces[i]);
            }
        }
    }
    *settings = (KeyValues){items, count};
    return true;
}

bool settings_name_is_valid(const char *name)
{
    return name != NULL && name[0] != '\0' && strpbrk(name, ",:=") == NULL;
}

double *parameter_defaults(Arena *arena, const KvsimParameter *parameters)
{
    size_t count = 0;
    while (parameters != NULL && parameters[count].name != NULL) {
        count++;
    }
    double *values = ARENA_ARRAY(arena, double, count);
    for (size_t i = 0; i < count; i++) {
        values[i] = parameters[i].fallback;
    }
    return values;
}

static bool read_choice(Arena *arena, const KvsimParameter *parameter, const char *text,
                        double *value, KvsimError *error)
{
    size_t count = 0;
    char **choices = text_split(arena, parameter->choices, '|', &count);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(choices[i], text) == 0) {
            *value = (double)i;
            return true;
        }
    }
    return FAIL(error, "%s must be one of %s", parameter->name, parameter->choices);
}

/* What a number with this unit is divided by; 0 if the parameter does not take the unit. */
static double unit_divisor(const KvsimParameter *parameter, const char *unit)
{
    const size_t name_length = strlen(parameter->name);
    const bool is_time = name_length > 2 && strcmp(parameter->name + name_length - 2, "_s") == 0;
    if (*unit == '\0' || (is_time && strcmp(unit, "s") == 0)) {
        return 1;
    }
    if (is_time) {
        return strcmp(unit, "ms") == 0 ? 1000 : 0;
    }
    return parameter->most == 1 && strcmp(unit, "%") == 0 ? 100 : 0;
}

bool parameter_read(Arena *arena, const KvsimParameter *parameter, const char *text, double *value,
                    KvsimError *error)
{
    if (parameter->choices != NULL) {
        return read_choice(arena, parameter, text, value, error);
    }
    char *unit = NULL;
    const double number = strtod(text, &unit);
    const double divisor = unit != text ? unit_divisor(parameter, unit) : 0;
    *value = divisor > 0 ? number / divisor : NAN;
    return (*value >= parameter->least && *value <= parameter->most &&
            (!parameter->whole || *value == floor(*value))) ||
           FAIL(error, "%s must be a %snumber from %.15g to %.15g", parameter->name,
                parameter->whole ? "whole " : "", parameter->least, parameter->most);
}
