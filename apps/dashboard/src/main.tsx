import './without-eval.ts';
import './styles/tokens.css';
import './styles/base.css';
import './styles/shell.css';
import './styles/controls.css';
import './styles/content.css';
import './pages/campaigns/campaigns.css';
import './pages/trial/trial.css';
import './pages/history/history.css';
import { render } from 'preact';
import { App } from './shell/app.tsx';
import { keepFocusOnPage } from './shell/focus.ts';
import { takeArrival } from './shell/sign-in.tsx';
import { applyStoredTheme } from './shell/theme.ts';

applyStoredTheme();
keepFocusOnPage();

render(<App arrival={takeArrival()} />, document.body);
