// Some files need data that the board fetches on first use. A browser would hide both the wait and a refusal,
// so these links ask first, and say beside themselves what is happening.

document.addEventListener("click", async (event) => {
  const link = event.target.closest?.("a[data-fetched]");
  if (!link || event.metaKey || event.ctrlKey || event.shiftKey) return;
  event.preventDefault();
  const holder = link.closest("p, dd, header");
  holder.querySelector(".jb-fetching")?.remove();
  const note = Object.assign(document.createElement("small"), { className: "jb-fetching", role: "status" });
  note.textContent = "Preparing the file…";
  holder.append(note);
  try {
    const response = await fetch(link.href);
    if (response.ok) {
      response.body.cancel();
      Object.assign(document.createElement("a"), { href: link.href, download: "" }).click();
      note.remove();
    } else {
      note.textContent = (await response.json()).error;
    }
  } catch {
    note.textContent = "The board cannot be reached. Try again in a moment.";
  }
});
