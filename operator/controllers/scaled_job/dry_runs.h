#pragma once

// Two questions that only the API server can answer, each about one generation of a ScaledJob.

#include <memory>
#include <string>

#include "operator/api/scaled_job.h"
#include "operator/controllers/context.h"
#include "operator/model/pod_spec.h"

namespace weir::controllers {

// Is jobTargetRef a valid JobSpec, down to the spelling of its fields?
class TemplateCheck {
 public:
  // With `accepted_before`, the answer is known and nothing is asked.
  TemplateCheck(const Handle& handle, std::shared_ptr<const api::ScaledJob> spec,
                bool accepted_before);

  bool answered() const { return task_.empty(); }
  // Neither accepted nor a problem means that something else refused it, which creating a Job
  // will report.
  bool accepted() const { return accepted_; }
  const std::string& problem() const { return problem_; }

 private:
  Task<> Ask(const Handle& handle, std::shared_ptr<const api::ScaledJob> spec);

  bool accepted_;
  std::string problem_;
  TaskScope task_;
};

// What does the pod look like once LimitRanges, RuntimeClasses and webhooks have had their say?
class AdmittedPod {
 public:
  // Asks, unless the answer is recent. Called only while work waits for a node.
  void Refresh(const Handle& handle, const api::ScaledJob& spec, Time now);
  // Null before the first answer.
  const model::PodSpec* get() const { return pod_.get(); }

 private:
  Task<> Ask(const Handle& handle, std::string manifest);

  std::unique_ptr<model::PodSpec> pod_;
  Time asked_;
  TaskScope task_;
};

}  // namespace weir::controllers
