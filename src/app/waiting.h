#pragma once

#include "api/requests.h"
#include "app/progress_display.h"
#include "app/stop_signals.h"

namespace headwater::app {

// Shows progress and takes Ctrl-C, for as long as it lives. Make it before any thread is started.
class ConsoleWaiting : public api::Waiting {
 public:
  ConsoleWaiting() {
    stop = signals_.token();
    on_progress = [this](const CopyProgress& progress) { display_.Update(progress); };
  }

 private:
  StopSignals signals_;
  ProgressDisplay display_;
};

}  // namespace headwater::app
