/** What a user does on the screen that starts a KL job. `view` is the frame of the visible page. */
export function startScreen(view) {
  const row = (label) => view.getByRole('group', { name: label, exact: true });
  const button = view.locator('footer vscode-button');
  const status = view.locator('footer').getByRole('status');
  const choose = async (scope, label, option) => {
    await scope.getByRole('combobox', { name: label, exact: typeof label === 'string' }).click();
    await scope.getByRole('option', { name: option }).first().click();
  };
  /** A set's entry, by any part of its path. */
  const set = (name) => row('Sets').getByRole('listitem', { name });
  return {
    row,
    set,
    button,
    status,
    /** Waits until the screen is filled in. */
    opened: () => button.waitFor(),
    /** Waits until the check of what the screen now holds has passed or been refused. */
    checked: () => view.locator('footer [role=status][aria-busy=false]').waitFor({ state: 'attached' }),
    isRefused: () => button.evaluate((control) => control.hasAttribute('disabled')),
    value: (label) => row(label).getByRole('textbox').inputValue(),
    /** Types into a field, such as "Reference", "Temperature" or "Setup name". */
    async fill(label, text) {
      await button.waitFor();
      if (!(await row(label).isVisible())) await view.getByText('More options').click();
      await row(label).getByRole('textbox').fill(text);
    },
    /** Picks from a list, such as "Setup", "Responses from", "Where" or "Add a set". */
    choose: (label, option) => choose(view, label, option),
    chosen: (label) => view.getByRole('combobox', { name: label, exact: true }).locator('.selected-value').innerText(),
    /** Picks from one of a set's lists, such as "Role", "Prompt column" or "Split by". */
    chooseFor: (name, label, option) => choose(set(name), label, option),
    removeSet: (name) => set(name).getByRole('button', { name: 'Remove' }).click(),
    async ticked() {
      await button.waitFor();
      return row('Checkpoints').getByRole('checkbox', { checked: true }).allTextContents();
    },
    /** Ticks these checkpoints and no others. */
    async tickOnly(...names) {
      await row('Checkpoints').getByRole('button', { name: 'None' }).click();
      for (const name of names) await row('Checkpoints').getByRole('checkbox', { name, exact: true }).click();
    },
    /** Presses the button, and waits until the screen has closed. */
    async start() {
      const screen = await (await button.elementHandle()).ownerFrame();
      const closed = screen.page().waitForEvent('framedetached', (frame) => frame === screen);
      await button.click();
      await closed;
    },
  };
}
