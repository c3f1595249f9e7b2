#include "client/cli/session/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace malkus::cli {
namespace {

std::string LongName(const std::string& names) { return names.substr(names.find(',') + 1); }

std::vector<std::string> SplitAtCommas(const std::string& text) {
  std::vector<std::string> parts(1);
  int depth = 0;
  for (const char c : text) {
    depth += static_cast<int>(c == '(' || c == '[') - static_cast<int>(c == ')' || c == ']');
    if (c == ',' && depth <= 0) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  for (std::string& part : parts) absl::StripAsciiWhitespace(&part);
  return parts;
}

std::size_t EditDistance(const std::string& a, const std::string& b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

// `app` is the program or the subcommand that was left with the argument.
absl::Status Unexpected(const CLI::App& app, const std::string& argument) {
  const bool is_flag = absl::StartsWith(argument, "-");
  const std::string typed = is_flag ? argument.substr(0, argument.find('=')) : argument;
  std::vector<std::string> known;
  if (is_flag) {
    for (const CLI::Option* option : app.get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
  } else {
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  }
  if (known.empty()) return absl::InvalidArgumentError("unexpected argument \"" + typed + "\"");

  const auto distance = [&](const std::string& name) { return EditDistance(typed, name); };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  return absl::InvalidArgumentError(
      absl::StrCat(is_flag ? "unknown option " : "unknown command ", typed, "; ",
                   distance(nearest) <= 2 ? "did you mean " + nearest + "?" : "--help lists them"));
}

std::string ExampleText(const char* lines) {
  return "Example:\n  " + absl::StrReplaceAll(lines, {{"\n", "\n  "}});
}

}  // namespace

absl::Status Need(bool valid, const std::string& flag, const std::string& wanted,
                  const std::string& text) {
  if (valid) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(LongName(flag), " needs ", wanted, ", not \"", text, "\""));
}

Flags::Flags(std::span<char*> arguments, const char* summary, const char* example)
    : arguments_(arguments),
      program_(std::make_unique<CLI::App>(summary, "malkus")),
      app_(program_.get()) {
  app_->set_version_flag("--version", "malkus " MALKUS_VERSION);
  app_->footer(ExampleText(example));
  app_->get_formatter()->column_width(32);
  app_->get_formatter()->label("SUBCOMMAND", "COMMAND");
  app_->group("Commands")->allow_extras()->require_subcommand(0, 1);
}

Flags::~Flags() = default;

void Flags::AddCommand(const char* name, const char* summary, const char* example) {
  program_->add_subcommand(name, summary)->footer(ExampleText(example));
}

std::string Flags::EnterCommand() {
  try {
    program_->parse(static_cast<int>(arguments_.size()), arguments_.data());
  } catch (const CLI::ParseError&) {
    // Parse() meets it again.
  }
  if (program_->get_subcommands().empty()) return "";
  app_ = program_->get_subcommands().front();
  group_ = "Options";
  return app_->get_name();
}

absl::Status Flags::Parse() {
  try {
    program_->parse(static_cast<int>(arguments_.size()), arguments_.data());
  } catch (const CLI::Success& request) {
    std::exit(program_->exit(request));
  } catch (const CLI::ParseError& error) {
    refused_.Update(absl::InvalidArgumentError(error.what()));
  }
  // A mistyped flag is the likelier cause of any other complaint, so it goes first.
  for (const CLI::App* part : {app_, program_.get()}) {
    for (const std::string& extra : part->remaining()) {
      if (extra != "--") return Unexpected(*part, extra);
    }
  }
  for (const auto& check : checks_) check();
  if (!refused_.ok() || app_ != program_.get()) return refused_;
  return absl::InvalidArgumentError("a command is needed\n\n" + program_->help());
}

bool Flags::Given(const std::string& name) const { return app_->count(name) > 0; }

void Flags::Describe(const std::string& name, const char* help) {
  app_->get_option(name)->description(help);
}

void Flags::NoEffect(const std::vector<std::string>& names, const char* why,
                     const std::function<bool()>& when) {
  for (const std::string& name : names) {
    CLI::Option* option = app_->get_option(name);
    if (!when) option->group("");
    checks_.emplace_back([=, this] {
      if (option->count() > 0 && (!when || when()))
        refused_.Update(absl::InvalidArgumentError(name + " has no effect " + why));
    });
  }
}

void Flags::Argument(const char* shown, std::string& value, const char* help, bool required) {
  app_->add_option(shown, value, help)->type_name("")->required(required);
}

void Flags::Arguments(const char* shown, std::vector<std::string>& values, const char* help,
                      bool required) {
  app_->add_option(shown, values, help)->type_name("")->required(required);
}

void Flags::Switch(const char* names, bool& value, const char* help) {
  app_->add_flag(names, value, help)->group(group_);
}

void Flags::Each(const char* names, const std::string& shown, const char* help, Take take) {
  const auto callback = [this, take = std::move(take)](const CLI::results_t& texts) {
    for (const std::string& text : texts) refused_.Update(take(text));
    return true;
  };
  app_->add_option(names, callback, help)
      ->type_name(shown)
      ->group(group_)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->trigger_on_parse();
}

void Flags::Pair(const char* names, const std::string& shown, const char* help, Take first,
                 Take second) {
  const auto callback = [this, names, shown, first = std::move(first),
                         second = std::move(second)](const CLI::results_t& texts) {
    const bool is_whole = texts.size() == 2 && !texts[1].empty() && !texts[1].starts_with("--") &&
                          (!texts[1].starts_with('-') || texts[1].size() == 1);
    refused_.Update(Need(is_whole, names, shown, absl::StrJoin(texts, " ")));
    if (!is_whole) return true;
    refused_.Update(first(texts[0]));
    refused_.Update(second(texts[1]));
    return true;
  };
  app_->add_option(names, callback, help)
      ->type_name(shown)
      ->type_size(2)
      ->group(group_)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->trigger_on_parse();
}

void Flags::Text(const char* names, const char* shown, std::string& value, const char* help) {
  Each(names, shown, help, [=, &value](const std::string& text) {
    value = text;
    return Need(!text.empty(), names, shown, text);
  });
}

void Flags::Choice(const char* names, const std::vector<std::string>& choices, std::string& value,
                   const char* help) {
  Each(names, absl::StrJoin(choices, "|"), help, [=, &value](const std::string& text) {
    value = text;
    return Need(std::ranges::count(choices, text) > 0, names,
                "one of " + absl::StrJoin(choices, ", "), text);
  });
  app_->get_option(LongName(names))->required(value.empty());
}

void Flags::Number(const char* names, const char* shown, const std::function<void(double)>& set,
                   const char* help) {
  Each(names, shown, help, [=](const std::string& text) {
    double value = 0;
    const bool valid = absl::SimpleAtod(text, &value) && std::isfinite(value);
    if (valid) set(value);
    return Need(valid, names, "a number", text);
  });
}

void Flags::Count(const char* names, const char* shown,
                  const std::function<void(std::uint64_t)>& set, std::uint64_t most,
                  const char* help) {
  Each(names, shown, help, [=](const std::string& text) {
    std::uint64_t value = 0;
    const bool valid = absl::SimpleAtoi(text, &value) && value <= most;
    if (valid) set(value);
    return Need(valid, names, absl::StrCat("a whole number from 0 to ", most), text);
  });
}

void Flags::List(const char* names, const char* shown,
                 google::protobuf::RepeatedPtrField<std::string>& values, const char* help) {
  Each(names, shown, help, [names, &values](const std::string& text) {
    const std::vector<std::string> parts = SplitAtCommas(text);
    values.Add(parts.begin(), parts.end());
    return Need(std::ranges::count(parts, "") == 0, names, "a list with commas between its items",
                text);
  });
}

}  // namespace malkus::cli
