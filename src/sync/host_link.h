#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include "model/source.h"
#include "sync/reader_pool.h"
#include "sync/source_spec.h"
#include "sync/stream_pump.h"
#include "sync/tasks.h"

namespace headwater {

// The connections to one host, and the threads that wait on them, so that a host which hangs holds
// up nobody else. One thread uses it, and its callbacks run there. None from before Drop runs
// after.
class HostLink {
 public:
  using OnFailure = std::function<void(const Error&)>;

  // The arguments must outlive it, and the tasks must have ended before it does. `on_failure` is
  // told of an error that ends the link, and must drop it.
  HostLink(const HostSpec& spec, int read_threads, Tasks& tasks, OnFailure on_failure)
      : spec_(spec), tasks_(tasks), on_failure_(std::move(on_failure)), reading_(read_threads) {}

  // Runs `work` with the source, which it first connects to if need be, then `done` with the
  // result.
  template <typename Work, typename Done>
  void Ask(Work work, Done done) {
    if (!open_) open_ = std::make_shared<Connections>();
    tasks_.Spawn(
        control_,
        [this, open = open_, work = std::move(work)]() mutable {
          if (!open->source) open->Connect(spec_);
          return work(*open->source);
        },
        Guarded([this, done = std::move(done)](auto result) mutable {
          if (auto value = Get(result)) done(*std::move(value));
        }));
  }

  // Runs `work` with a reader, then `done` with the result or with an error that is its table's.
  template <typename Work, typename Done>
  void Read(Work work, Done done, OnFailure on_table_error) {
    tasks_.Spawn(
        reading_,
        [open = open_, work = std::move(work)]() mutable { return open->readers->Use(work); },
        Guarded([this, done = std::move(done), on_table_error](auto result) mutable {
          if (auto value = Get(result, on_table_error)) done(*std::move(value));
        }));
  }

  using OpenStream = std::function<std::unique_ptr<ChangeStream>(Source&)>;
  void Stream(OpenStream open_stream, MemoryBudget& budget, Duration read_wait,
              std::function<void(Delivery)> on_delivery);

  // Null until the stream is open.
  StreamPump* pump() const { return streaming_ ? &*open_->pump : nullptr; }
  void CloseIdleReaders() { open_->readers->CloseIdle(); }

  // Ends every wait. With `in_order`, the server then gets the last acknowledgement.
  void Drop(bool in_order);

 private:
  struct Connections {
    std::stop_source cancel;
    std::unique_ptr<Source> source;
    std::optional<ReaderPool> readers;
    std::optional<StreamPump> pump;

    void Connect(const HostSpec& spec);
  };

  auto Guarded(auto callback) {
    return [this, number = number_, callback = std::move(callback)](auto value) mutable {
      if (number == number_) callback(std::move(value));
    };
  }

  template <typename T>
  std::optional<T> Get(std::future<T>& result, const OnFailure& on_table_error = {}) {
    try {
      return result.get();
    } catch (const Error& error) {
      Report(error, on_table_error);
      return std::nullopt;
    }
  }

  void Report(const Error& error, const OnFailure& on_table_error) const;

  const HostSpec& spec_;
  Tasks& tasks_;
  OnFailure on_failure_;
  std::shared_ptr<Connections> open_;
  int64_t number_ = 0;  // Rises at each Drop.
  bool streaming_ = false;
  ThreadPool control_{1};
  ThreadPool reading_;
};

}  // namespace headwater
