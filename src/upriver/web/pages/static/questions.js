// What a file cannot say about itself. An error's `setting` says which question settles it.

const fieldsOf = (question) => question.querySelectorAll("input");
const questionAbout = (form, setting) => form.querySelector(`[data-option="${setting}"]`);

/** Tells whether the form has a question about a setting. */
export const canAsk = (form, setting) => Boolean(questionAbout(form, setting));

/** Shows the question about a setting and returns it, or null if the form has none. */
export function ask(form, setting) {
  const question = questionAbout(form, setting);
  if (!question) return null;
  question.hidden = false;
  for (const field of fieldsOf(question)) field.disabled = false;
  return question;
}

/** Hides every question, and clears its answer. */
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

/** Returns the answers given so far, by setting. */
export function answers(form) {
  const given = new FormData(form);
  const pairs = [...form.querySelectorAll(".question")]
    .map(({ dataset: { option } }) => [option, given.get(option)?.trim()])
    .filter(([, answer]) => answer)
    .map(([option, answer]) => [option, option === "columns" ? answer.split(/\s*,\s*/) : answer]);
  return Object.fromEntries(pairs);
}
