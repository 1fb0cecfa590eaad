// What a file cannot say about itself. An error names the command line's option that settles it.

const fieldsOf = (question) => question.querySelectorAll("input");

export function ask(form, option) {
  const question = form.querySelector(`[data-option=${option}]`);
  question.hidden = false;
  for (const field of fieldsOf(question)) field.disabled = false;
  return question;
}

/** Shows the questions that an error raises, and gives them. */
export function askAbout(form, error) {
  return [...form.querySelectorAll(".question")]
    .map((question) => question.dataset.option)
    .filter((option) => error.includes(`--${option.replace("_", "-")}`))
    .map((option) => ask(form, option));
}

export function forgetQuestions(form) {
  for (const question of form.querySelectorAll(".question")) {
    question.hidden = true;
    for (const field of fieldsOf(question)) {
      field.disabled = true;
      if (field.type === "radio") field.checked = false;
      else field.value = "";
    }
  }
}

export function answers(form) {
  const given = new FormData(form);
  const pairs = [...form.querySelectorAll(".question")]
    .map(({ dataset: { option } }) => [option, given.get(option)?.trim()])
    .filter(([, answer]) => answer)
    .map(([option, answer]) => [option, option === "columns" ? answer.split(/\s*,\s*/) : answer]);
  return Object.fromEntries(pairs);
}

/** An error without its advice for the command line, which the question replaces. */
export function withoutOptions(error) {
  return error
    .replaceAll(/ \(--date-order \w+\)/g, "")
    .replace(/do not fit --date-order \w+/, "do not fit that order")
    .replace("try --timezone", "try")
    .replace(/[;:] [^;:]*--[a-z].*$/, "");
}
