#include "analysis/render/html/decision.h"

#include <math.h>
#include <string.h>

#include "analysis/common/units.h"
#include "analysis/render/html/service.h"
#include "scenarios/fleet/tiers.h"
#include "scenarios/import/measured_workload.h"

typedef struct {
    const char *title, *figure;
    Text text;
} Card;

static double gpu_price_of(const cJSON *result)
{
    return json_number_at(result, "settled.gpu_price",
                          json_number_at(result, "config.gpu_price", NAN));
}

static Stakes stakes_of(Arena *arena, const Chapter *chapter)
{
    const cJSON *setup = json_at(chapter->result, "setup");
    Stakes stakes = {.gpus = json_number_at(setup, "gpus",
                                            json_number_at(setup, "replicas", NAN) *
                                                json_number_at(setup, "gpus_per_replica", NAN)),
                     .cost_per_hour = NAN,
                     .current_gpus = NAN,
                     .current_cost_per_hour = NAN,
                     .offload_per_month = NAN};
    if (chapter->page->stakes != NULL) {
        chapter->page->stakes(arena, chapter->result, &stakes);
    }
    return stakes;
}

size_t decision_chapter(Arena *arena, const Chapter *chapters, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (stakes_of(arena, &chapters[i]).chooses_fleet) {
            return i;
        }
    }
    return 0;
}

const char *decision_difference(Arena *arena, const Chapter *one, const Chapter *other)
{
    static const char *const facts[][2] = {{"trace.checksum", "other traffic"},
                                           {"setup.model", "another model"},
                                           {"setup.gpu", "another GPU"}};
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        const char *first = json_string_at(one->result, facts[i][0], NULL);
        if (first != NULL &&
            strcmp(first, json_string_at(other->result, facts[i][0], first)) != 0) {
            return facts[i][1];
        }
    }
    const double load = json_number_at(other->result, "config.rate_scale", 1) /
                        json_number_at(one->result, "config.rate_scale", 1);
    if (fabs(load - 1) > 1e-9) {
        return text_format(arena, "%.3g times the traffic", load);
    }
    /* What is known of today's fleet bears on the one that would replace it. */
    const Stakes decided = stakes_of(arena, one);
    const Stakes stakes = stakes_of(arena, other);
    return fabs(decided.gpus - stakes.gpus) > 0 &&
                   (stakes.chooses_fleet || stakes.gpus != decided.current_gpus)
               ? text_format(arena, "another fleet (%s)", show_counted(arena, stakes.gpus, "GPU"))
               : NULL;
}

static void add_card(Html *html, const Card *card)
{
    const size_t start = html->text.length;
    if (card->figure != NULL) {
        html_add(html, "<div class=\"card\"><h3>%s</h3><strong>%s</strong><p>%s</p></div>\n",
                 card->title, html_escaped(html, card->figure),
                 html_escaped(html, text_string(&card->text)));
        html_keep(html, start);
    }
}

/* Against a deployment that runs today, the difference is the news. */
static void say_change(Card *card, const Stakes *fleet)
{
    Arena *arena = card->text.arena;
    const double saving = (fleet->current_cost_per_hour - fleet->cost_per_hour) * HOURS_PER_MONTH;
    if (fabs(saving) >= 1) {
        text_add(&card->text, " That is %s, against %s for today's %s.", card->figure,
                 show_money(arena, fleet->current_cost_per_hour * HOURS_PER_MONTH),
                 show_counted(arena, fleet->current_gpus, "GPU"));
        card->figure = text_format(arena, "%s a month %s", show_money(arena, round(fabs(saving))),
                                   saving > 0 ? "saved" : "more");
    } else if (!isnan(fleet->current_gpus)) {
        text_add(&card->text, " Today's deployment has %s.",
                 show_counted(arena, fleet->current_gpus, "GPU"));
    }
}

/* The deciding result gives the fleet. Others about the same one may give a price, or add offload.
 */
static Card money_card(Arena *arena, const Chapter *chapters, size_t count, const Chapter *deciding)
{
    Stakes fleet = stakes_of(arena, deciding);
    double price = gpu_price_of(deciding->result);
    for (size_t i = 0; i < count; i++) {
        if (decision_difference(arena, deciding, &chapters[i]) == NULL &&
            !(fabs(stakes_of(arena, &chapters[i]).gpus - fleet.gpus) > 0)) {
            price = isnan(price) ? gpu_price_of(chapters[i].result) : price;
            fleet.offload_per_month = isnan(fleet.offload_per_month)
                                          ? stakes_of(arena, &chapters[i]).offload_per_month
                                          : fleet.offload_per_month;
        }
    }
    Card card = {.title = "Money", .text = {.arena = arena}};
    if (isnan(fleet.gpus)) {
        return card;
    }
    const double per_hour = isnan(fleet.cost_per_hour) ? fleet.gpus * price : fleet.cost_per_hour;
    const double offload = isnan(fleet.offload_per_month) ? 0 : fleet.offload_per_month;
    const char *gpus = show_counted(arena, fleet.gpus, "GPU");
    if (isnan(per_hour)) {
        card.figure = gpus;
        text_add(&card.text, "No GPU price was given, so the fleet has no cost here.");
    } else {
        card.figure = text_format(arena, "%s a month",
                                  show_money(arena, per_hour * HOURS_PER_MONTH + offload));
        text_add(&card.text, "The fleet of %s costs %s an hour", gpus, show_money(arena, per_hour));
        text_add(&card.text, "%s, around the clock.",
                 isnan(price) ? ""
                              : text_format(arena, " at %s a GPU-hour", show_money(arena, price)));
    }
    say_change(&card, &fleet);
    if (!isnan(fleet.offload_per_month)) {
        text_add(&card.text, " The offload advised %s.",
                 offload == 0 ? "adds nothing"
                              : text_format(arena, "%s %s a month", offload > 0 ? "adds" : "saves",
                                            show_money(arena, fabs(offload))));
    }
    return card;
}

static Card service_card(Arena *arena, const Chapter *deciding)
{
    const cJSON *run = stakes_of(arena, deciding).run;
    Card card = {.title = "Service", .text = {.arena = arena}};
    if (cJSON_IsObject(run)) {
        card.figure = "Meets the targets";
        text_add(&card.text, "%s",
                 service_sentences(arena, json_at(deciding->result, "objectives"), run));
    }
    return card;
}

static void say_once(Text *text, const char *sentences)
{
    if (sentences != NULL && strstr(text_string(text), sentences) == NULL) {
        text_add(text, "%s%s", text->length > 0 ? " " : "", sentences);
    }
}

static const char *traffic_doubt(Arena *arena, const cJSON *result)
{
    const double assumed = json_number_at(result, "trace.assumed_hit_rate", 0);
    if (assumed > 0) {
        return text_format(arena, "The reuse of prompts is assumed, at %s, and was not measured.",
                           show_share(arena, assumed));
    }
    if (strcmp(json_string_at(result, "config.workload.description", ""),
               MEASURED_WORKLOAD_DESCRIPTION) == 0) {
        return "The traffic matches the server's metrics, which do not show short bursts.";
    }
    return strcmp(json_string_at(result, "trace.format", ""), "workload") == 0
               ? "The traffic is generated, so the answer holds as far as yours is like it."
               : NULL;
}

static Card confidence_card(Arena *arena, const Chapter *chapters, size_t count,
                            const Chapter *deciding)
{
    const cJSON *steps = json_at(deciding->result, "setup.step_time");
    const char *source = json_string_at(steps, "source", NULL);
    const double error = json_number_at(steps, "error", 0);
    Card card = {.title = "Confidence", .text = {.arena = arena}};
    if (source == NULL) {
        return card;
    }
    card.figure =
        error > 0                         ? text_format(arena, "%s, to about %.0f%%",
                                strcmp(source, "calibrated") == 0 ? "Calibrated" : "An estimate",
                                                        100 * error)
        : strcmp(source, "constant") == 0 ? "As good as the step time given"
                                          : "An estimate";
    say_once(&card.text, json_string_at(steps, "label", NULL));
    say_once(&card.text, stakes_of(arena, deciding).doubt);
    for (size_t i = 0; i < count; i++) {
        if (decision_difference(arena, deciding, &chapters[i]) == NULL) {
            say_once(&card.text, stakes_of(arena, &chapters[i]).doubt);
        }
    }
    say_once(&card.text, traffic_doubt(arena, deciding->result));
    return card;
}

void html_add_stakes(Html *html, const Chapter *chapters, size_t count, size_t deciding)
{
    Arena *arena = html->arena;
    const Card cards[] = {money_card(arena, chapters, count, &chapters[deciding]),
                          service_card(arena, &chapters[deciding]),
                          confidence_card(arena, chapters, count, &chapters[deciding])};
    if (cards[0].figure != NULL || cards[2].figure != NULL) {
        html_add(html, "<div class=\"cards\">\n");
        for (size_t i = 0; i < COUNT_OF(cards); i++) {
            add_card(html, &cards[i]);
        }
        html_add(html, "</div>\n");
    }
}
