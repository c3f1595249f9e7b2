// All of the program's use of CLI11: the declaration of flags, and the parse.

#include "client/cli/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/parse.h"

namespace malkus::cli {
namespace {

// `take` gives an empty string, or what the text should have been.
CLI::Option* AddOption(CLI::App& app, const std::string& group, const std::string& names,
                       const std::string& shown, const char* help,
                       std::function<std::string(const std::string&)> take) {
  const auto callback = [names, take = std::move(take)](const CLI::results_t& texts) {
    for (const std::string& text : texts) {
      if (const std::string wanted = take(text); !wanted.empty()) {
        throw CLI::ValidationError(absl::StrCat(names.substr(names.find(',') + 1), " needs ",
                                                wanted, ", not \"", text, "\""));
      }
    }
    return true;
  };
  // A flag given twice takes its last value, so that a script's defaults can be overridden.
  return app.add_option(names, callback, help)
      ->type_name(shown)
      ->group(group)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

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

void Flags::NoEffect(std::vector<std::string> names, std::function<bool()> when, std::string why) {
  idle_.push_back({std::move(names), std::move(when), std::move(why)});
}

void Flags::NoEffect(const std::vector<std::string>& names, std::string why) {
  for (const std::string& name : names) app_.get_option(name)->group("");
  NoEffect(names, [] { return true; }, std::move(why));
}

absl::Status Flags::CheckEffects() const {
  for (const auto& [names, when, why] : idle_) {
    for (const std::string& name : names) {
      if (app_.count(name) > 0 && when())
        return absl::InvalidArgumentError(absl::StrCat(name, " has no effect ", why));
    }
  }
  return absl::OkStatus();
}

void Flags::Argument(const char* shown, std::string& value, const char* help) {
  app_.add_option(shown, value, help)->type_name("")->required();
}

void Flags::OptionalArgument(const char* shown, std::string& value, const char* help) {
  app_.add_option(shown, value, help)->type_name("");
}

void Flags::Arguments(const char* shown, std::vector<std::string>& values, const char* help) {
  app_.add_option(shown, values, help)->type_name("")->required();
}

void Flags::Switch(const char* names, bool& value, const char* help) {
  app_.add_flag(names, value, help)->group(group_);
}

void Flags::Text(const char* names, const char* shown, std::string& value, const char* help) {
  AddOption(app_, group_, names, shown, help, [&value, shown](const std::string& text) {
    value = text;
    return text.empty() ? shown : "";
  });
}

void Flags::Choice(const char* names, const std::vector<std::string>& choices, std::string& value,
                   const char* help) {
  const auto take = [&value, choices](const std::string& text) {
    value = text;
    return std::ranges::count(choices, text) > 0 ? "" : "one of " + absl::StrJoin(choices, ", ");
  };
  AddOption(app_, group_, names, absl::StrJoin(choices, "|"), help, take)->required(value.empty());
}

void Flags::Number(const char* names, const char* shown, std::optional<double>& value,
                   const char* help) {
  AddOption(app_, group_, names, shown, help, [&value](const std::string& text) {
    return absl::SimpleAtod(text, &value.emplace()) && std::isfinite(*value) ? "" : "a number";
  });
}

void Flags::Count(const char* names, const char* shown, std::optional<std::uint64_t>& value,
                  std::uint64_t most, const char* help) {
  AddOption(app_, group_, names, shown, help, [&value, most](const std::string& text) {
    const bool valid = absl::SimpleAtoi(text, &value.emplace()) && *value <= most;
    return valid ? "" : absl::StrCat("a whole number from 0 to ", most);
  });
}

void Flags::Repeated(const char* names, const char* shown, std::vector<std::string>& values,
                     const char* help) {
  AddOption(app_, group_, names, shown, help, [&values](const std::string& text) {
    values.push_back(text);
    return "";
  });
}

void Flags::InOrder(const char* names, const char* shown,
                    std::function<void(const std::string&)> take, const char* help) {
  AddOption(app_, group_, names, shown, help, [take = std::move(take)](const std::string& text) {
    take(text);
    return "";
  })->trigger_on_parse();
}

void Flags::List(const char* names, const char* shown, std::vector<std::string>& values,
                 const char* help) {
  AddOption(app_, group_, names, shown, help, [&values](const std::string& text) {
    for (const std::string& part : SplitAtCommas(text)) {
      if (part.empty()) return "names separated by commas";
      values.push_back(part);
    }
    return "";
  });
}

absl::StatusOr<Command*> ParseCommandLine(std::span<char*> arguments,
                                          const std::vector<std::unique_ptr<Command>>& commands,
                                          ServerFlags& server) {
  CLI::App app("Simulates models of wired components, and learns their equations from data.",
               "malkus");
  app.set_version_flag("--version", "malkus " MALKUS_VERSION);
  app.footer(ExampleText("malkus demo\nmalkus simulate waterwheel --t-end 100 -o wheel.csv"));
  app.get_formatter()->column_width(32);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.group("Commands")->allow_extras()->require_subcommand(0, 1);

  std::vector<Flags> declared;
  for (const auto& command : commands) {
    const Help help = command->help();
    Flags& flags = declared.emplace_back(
        *app.add_subcommand(help.name, help.summary)->footer(ExampleText(help.example)));
    command->Declare(flags);
    server.Declare(flags);
  }
  // Listed here, and run by main() before any parse.
  app.add_subcommand("serve", "Runs malkus-server with the arguments that follow.");
  server.Declare(declared.emplace_back(app));

  absl::Status refused;
  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    refused = absl::InvalidArgumentError(error.what());
  }

  // A mistyped flag is the likelier cause of any other complaint, so it goes first.
  std::vector<CLI::App*> parsed = app.get_subcommands();
  parsed.push_back(&app);
  for (const CLI::App* part : parsed) {
    for (const std::string& extra : part->remaining()) {
      if (extra != "--") return Unexpected(*part, extra);
    }
  }
  for (const Flags& flags : declared) refused.Update(flags.CheckEffects());
  if (!refused.ok()) return refused;
  for (const auto& command : commands) {
    if (app.got_subcommand(command->help().name)) return command.get();
  }
  if (app.got_subcommand("serve")) {
    return absl::InvalidArgumentError("`serve` must come first, and the server's flags after it");
  }
  return absl::InvalidArgumentError("a command is needed\n\n" + app.help());
}

}  // namespace malkus::cli
