#include "analysis/common/prices.h"

#include <string.h>

#include "scenarios/parse/files.h"
#include "scenarios/parse/quantity.h"
#include "sim/base/text.h"

bool prices_same_gpu(const char *one, const char *other)
{
    return other != NULL && strcmp(path_base(one), path_base(other)) == 0;
}

static bool is_compared(const Grid *grid, const char *gpu)
{
    const Axis *axis = grid_axis(grid, "gpu");
    for (size_t i = 0; axis != NULL && i < axis->values.count; i++) {
        if (prices_same_gpu(gpu, axis->values.items[i])) {
            return true;
        }
    }
    return prices_same_gpu(gpu, scenario_text(grid->scenario, "gpu"));
}

static bool parse_price(Arena *arena, const Grid *grid, const char *text, Price *price,
                        KvsimError *error)
{
    const char *equals = strrchr(text, '=');
    if (equals == NULL) {
        return FAIL(error, "write GPU=PRICE, as in h100-sxm=2.5");
    }
    price->gpu = text_copy(arena, text, (size_t)(equals - text));
    if (!quantity_parse(OPTION_NUMBER, equals + 1, &price->per_hour, error)) {
        return false;
    }
    if (price->per_hour < 0 || price->per_hour > option_find("gpu-price")->max) {
        return FAIL(error, "a price must be from 0 to %g", option_find("gpu-price")->max);
    }
    return grid == NULL || is_compared(grid, price->gpu) ||
           FAIL(error, "neither --gpu nor --vary gpu=... names that GPU; spell it as they do");
}

bool prices_read(Arena *arena, const Scenario *scenario, const Grid *grid, Prices *prices,
                 KvsimError *error)
{
    *prices = (Prices){0};
    size_t count = 0;
    const OptionValue *items = scenario_items(scenario, "gpu-prices", &count);
    for (size_t i = 0; i < count; i++) {
        Price price;
        if (!parse_price(arena, grid, items[i].text, &price, error)) {
            error_prefix(error, "--gpu-prices %.60s", items[i].text);
            return false;
        }
        VECTOR_PUSH(arena, prices, price);
    }
    return true;
}

bool prices_apply(const Prices *prices, Scenario *scenario, KvsimError *error)
{
    for (size_t i = prices->count; i > 0; i--) {
        const Price *price = &prices->items[i - 1];
        if (prices_same_gpu(price->gpu, scenario_text(scenario, "gpu"))) {
            return scenario_set_number(scenario, "gpu-price", price->per_hour, error);
        }
    }
    return true;
}
