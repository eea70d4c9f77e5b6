/* What a user should know of a hybrid model's KV layout: its surprises, and where it is modelled
 * only roughly. `size` and the replays say the same. */
#ifndef SCENARIOS_HARDWARE_LAYOUT_NOTES_H
#define SCENARIOS_HARDWARE_LAYOUT_NOTES_H

#include "models/startup.h"
#include "scenarios/parse/notes.h"

void layout_notes_add(const Deployment *deployment, const EngineSettings *settings,
                      const Startup *startup, Notes *notes);

#endif
