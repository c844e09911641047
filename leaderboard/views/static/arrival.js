// Runs once, whichever tab is open: leads to the addressed submission, and collects receipts that never arrived.

function followAddress() {
  if (!addressedSubmission()) return;
  const queue = [...document.querySelectorAll('[role="tab"]')].find((tab) => tab.textContent.trim() === "Queue");
  if (queue?.getAttribute("aria-selected") === "true") return;
  queue?.click();
  setTimeout(followAddress, 100); // Gradio may not have drawn its tabs yet
}

// Otherwise a reload on another tab would come back to the submission.
document.addEventListener("click", ({ target }) => {
  const tab = target.closest?.('[role="tab"]');
  if (tab && tab.textContent.trim() !== "Queue" && addressedSubmission()) setAddress(null);
}, { capture: true });

window.addEventListener("jb-address", followAddress);
window.addEventListener("popstate", followAddress);
followAddress();
collectLostReceipts().then((id) => id && !location.search && setAddress(id), () => {});
