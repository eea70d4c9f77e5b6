#include <inttypes.h>

#include "analysis/render/csv.h"
#include "analysis/studies/run/watch/exports.h"
#include "analysis/studies/run/watch/gauges.h"

typedef struct {
    const Export *export;
    FILE *stream;
    const char *policy_cell;
    GaugeReader fleet, prefillers;
} TimelineWriter;

static int64_t write_row(void *context, const KvsimSample *sample)
{
    TimelineWriter *writer = context;
    const Gauges gauges = gauges_read(&writer->fleet, sample);
    fprintf(writer->stream, "%s,%.15g", writer->policy_cell, ns_to_s(sample->time_ns));
    for (int gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        fputc(',', writer->stream);
        if (gauge != GAUGE_FORECAST_BLOCKS || gauges.has_forecast) {
            fprintf(writer->stream, "%" PRId64, gauges.values[gauge]);
        }
    }
    if (writer->fleet.config->prefill != NULL) {
        const Gauges own = gauges_read(&writer->prefillers, sample);
        for (int gauge = 0; gauge < GAUGE_COUNT; gauge++) {
            if (gauge_is_by_role(gauge)) {
                fprintf(writer->stream, ",%" PRId64, own.values[gauge]);
            }
        }
    }
    fputc('\n', writer->stream);
    return ferror(writer->stream) ? INT64_MAX
                                  : next_tick_ns(sample->time_ns, writer->export->interval_ns);
}

bool timeline_write(const Export *export, FILE *stream, KvsimError *error)
{
    fputs("policy,time_s", stream);
    for (int gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        fprintf(stream, ",%s", gauge_name(gauge));
    }
    const KvsimConfig *config = &export->plan->config;
    for (int gauge = 0; config->prefill != NULL && gauge < GAUGE_COUNT; gauge++) {
        if (gauge_is_by_role(gauge)) {
            fprintf(stream, ",prefill_%s", gauge_name(gauge));
        }
    }
    fputc('\n', stream);
    for (size_t i = 0; i < export->plan->policies.count; i++) {
        const char *policy = export->plan->policies.items[i];
        TimelineWriter writer = {.export = export,
                                 .stream = stream,
                                 .policy_cell = csv_cell(export->arena, policy),
                                 .fleet = {.config = config},
                                 .prefillers = {.config = config, .prefillers_only = true}};
        const KvsimObserver observer = {.context = &writer, .sample = write_row};
        if (!export_replay(export, policy, &observer, error) ||
            !outputs_check(export->outputs, stream, error)) {
            return false;
        }
    }
    return true;
}
