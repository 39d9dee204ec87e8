#include "api/battery.h"

#include "base/sysfs.h"

#include <string.h>

static const double COOLING_DEGREES = 2, CHARGING_PERCENT = 2;

/* A phone calls it "battery", and a laptop numbers it. */
static tt_attribute read_battery(const char *file) {
    static const char *const names[] = {"battery", "BAT0", "BAT1"};
    tt_attribute attribute = {""};
    for (size_t i = 0; i < TT_COUNT(names) && !*attribute.text; i++)
        attribute = tt_sysfs_read("class/power_supply/%s/%s", names[i], file);
    return attribute;
}

/* "Not charging" is also what a plugged-in battery says when it is held at 80%. */
static bool is_off_charger(void) {
    static const char *const chargers[] = {"usb", "ac", "wireless", "dc", "AC"};
    tt_attribute status = read_battery("status");
    if (strcmp(status.text, "Not charging") != 0)
        return strcmp(status.text, "Discharging") == 0;
    for (size_t i = 0; i < TT_COUNT(chargers); i++)
        if (tt_attribute_number(tt_sysfs_read("class/power_supply/%s/online", chargers[i])) > 0)
            return false;
    return true;
}

ttrain_pause tt_battery_pause(const ttrain_train_options *options, ttrain_pause paused) {
    double hottest = options->max_temperature - (paused == TTRAIN_PAUSE_HOT ? COOLING_DEGREES : 0);
    double lowest =
        options->min_battery + (paused == TTRAIN_PAUSE_LOW_BATTERY ? CHARGING_PERCENT : 0);
    /* The kernel gives tenths of a degree. */
    if (options->max_temperature > 0 && tt_attribute_number(read_battery("temp")) / 10 > hottest)
        return TTRAIN_PAUSE_HOT;
    if (options->min_battery > 0 &&
        tt_attribute_number(read_battery("capacity")) < TT_MIN(lowest, 100))
        return TTRAIN_PAUSE_LOW_BATTERY;
    return options->only_charging && is_off_charger() ? TTRAIN_PAUSE_NOT_CHARGING : TTRAIN_NO_PAUSE;
}

void tt_battery_warn(const ttrain_model *model, const ttrain_train_options *options) {
    const struct {
        bool asked;
        const char *file, *what, *flag;
    } limits[] = {{options->max_temperature > 0, "temp", "temperature", "--max-temp"},
                  {options->min_battery > 0, "capacity", "charge", "--min-battery"},
                  {options->only_charging, "status", "status", "--only-charging"}};
    for (size_t i = 0; i < TT_COUNT(limits); i++)
        if (limits[i].asked && !*read_battery(limits[i].file).text)
            tt_model_warn(model, "this device does not show its battery's %s, so %s has no effect",
                          limits[i].what, limits[i].flag);
}
