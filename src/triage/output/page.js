const sections = [...document.querySelectorAll("section")];
const rows = [...document.querySelectorAll("tr[data-section]")];

document.getElementById("filter").addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const section of sections) {
    const text = section.textContent.toLowerCase();
    section.hidden = !words.every((word) => text.includes(word));
  }
  for (const row of rows) {
    row.hidden = document.getElementById(row.dataset.section).hidden;
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById("shown").textContent = words.length ? `${shown} of ${rows.length} groups` : "";
});

// CI servers often show this page over plain HTTP, where `navigator.clipboard` does not exist.
for (const button of document.querySelectorAll("button")) {
  button.addEventListener("click", () => {
    const fill = (event) => {
      event.clipboardData.setData("text/plain", button.dataset.report);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    button.textContent = document.execCommand("copy") ? "Copied" : "The browser refused to copy";
    document.removeEventListener("copy", fill);
  });
}
