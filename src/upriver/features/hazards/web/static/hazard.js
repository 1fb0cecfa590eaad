import { api } from "./api.js";
import { toast } from "./dom.js";
import { sentence } from "./words.js";

// On the document, since the page is replaced in place while its analysis is awaited.
document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-recalculate]");
  if (!button) return;
  button.disabled = true;
  toast("Recalculating from the stored raw data…");
  try {
    await api(button.dataset.recalculate, {}, { method: "POST" });
    location.assign(location.pathname);
  } catch (error) {
    toast(sentence(error.message));
    button.disabled = false;
  }
});
